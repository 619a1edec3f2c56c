from sklearn.naive_bayes import GaussianNB


class Broken(GaussianNB):
    def fit(self, X, y):
        raise RuntimeError("broken on purpose")
