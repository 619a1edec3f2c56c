from sklearn.naive_bayes import GaussianNB


class Model(GaussianNB):
    pass
