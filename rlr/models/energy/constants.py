"""Every constant of Energy RLR, by the stage that uses it. Defaults come from the tuning tables."""

# --- Reading a table

# Text is read as numbers if at least this share of its distinct cells are numbers.
MOSTLY_NUMBERS = 0.8
# A row with less than this share of the largest weight is left out.
NO_WEIGHT = 1e-100
MOST_COPIES = 1e6
# Copies are fully trusted if chance makes fewer than this share of the rows equal.
SELDOM = 0.05
# A warning is given if one of so many rows or more holds this share of y's variance.
DOMINANT_AMONG, DOMINANT = 50, 0.9
# The compact form keeps nothing that stands for fewer rows than this.
COMPACT_ROWS = 5
# Memory grows with the square of the centres, and each class has a Hessian of its own.
MOST_CENTRES, MOST_CLASSES = 5000, 1000

# --- Groups and time

GROUP_FOLDS = 5
# The quantiles of time at which the tested stretches start.
TIME_CUTS = (0.4, 0.6, 0.8)

# --- A feature's grid

MOST_NODES = 256
# The two outer nodes lie this share of the training range beyond it. Past them all is flat.
OVERHANG = 0.25
# A gross outlier lies this many times the 2% to 98% range beyond that range.
FENCE = 0.5
# A missing number is filled in from a column with at least this correlation.
SURROGATE_CORRELATION = 0.7

# --- The target

# The least |q₉₀ + q₁₀ − 2 median| / (q₉₀ − q₁₀) at which an asinh scale is worth fitting.
SKEWED = 0.1
# On that scale: how many deviations a fit may pass the targets by, and the limits on the factor
# that corrects it to the mean.
SINH_MARGIN, SINH_FACTORS = 0.25, (0.2, 5.0)
# No prediction lies further beyond the targets than this share of their range.
OVERSHOOT = 0.5

# --- Curves and pairs

# The approximate budget of columns for all the curves of one class.
CURVE_COLUMNS = 800
MOST_RAMPS, MOST_PAIRS = 48, 24
# Waves pay only beside so many ramps, which takes about 10,000 rows.
WAVES_FROM = 30
# A pair's ramps on each side and its columns: below so many rows, and from there on.
FINE_PAIRS_FROM, PAIR_RAMPS, PAIR_COLUMNS = 10_000, (6, 12), (24, 36)
# Indicators are scaled to unit variance, with this floor so that a rare one is not inflated.
INDICATOR_VARIANCE = 0.1
# The rounds that fit a category's rarer levels, and the limits on their prior variance.
LEVEL_ROUNDS, LEVEL_TAUS = 12, (1e-8, 10.0)
# A score must stand out from this quantile of all features' scores, which on noise is NOISE_SCORE.
CROWD, NOISE_SCORE = 0.95, 3.84
# Pairs and the rough kernel draw on this many of the most relevant features.
LEADING_FEATURES = 40
# The search for pairs uses this many of each feature's leading principal components.
PAIR_DIRECTIONS = 3
# A pair's log Bayes factor must pass this share of the log of the number of pairs tried.
MULTIPLICITY = 0.5
PAIR_LEVELS = 16

# --- The small kernels

CENTRES = 240
# Values of c in exp(−c r²/2), for coordinates whose total variance is 1.
ROUGH_C, WIDE_C, SMOOTH_C = 4.0, 0.25, 1.0
KERNEL_LEVELS, ROUGH_RAMPS = 24, 8
# A smooth coordinate mixes this share of the rank with the value, which reduces skew.
BY_RANK = 0.6
# The least pivot of G that is kept, which float32 can still whiten.
REDUNDANT = 1e-5
# Rescaling is repeated while it lowers the loss by this share (less on many rows).
RESCALING_GAIN, MOST_RESCALINGS = 0.04, 3
# On a table twice as long as this, the scales are found on so many rows, or a quarter of all. It
# takes more if under this share of them lie outside the commonest class.
RESCALING_ROWS, RESCALING_MINORITY = 2000, 0.25
# A feature with less than this share of the largest scale leaves the smooth kernel.
NEGLIGIBLE_SCALE = 0.03
# For a given c or λ: the default number of centres, the rows held in memory, and the least pivot.
GIVEN_CENTRES, GIVEN_SAMPLE_ROWS, GIVEN_REDUNDANT = 1000, 5000, 1e-9

# --- Prior variances τ

# The strength of three shrinkages, in degrees of freedom: of a block's variance towards that of its
# kind, of one class's towards that of its block, and of a kind's towards zero.
TOWARDS_KIND, TOWARDS_BLOCK, TOWARDS_ZERO = 4.0, 8.0, 0.5
TAUS = (1e-10, 1e5)
# An intercept's usual variance, and one that leaves it free.
INTERCEPT_TAU, FREE_TAU = 25.0, 1e6
# Updates of the variances, from a cold start and from an earlier stage. More would overfit.
FRESH_STEPS, WARM_STEPS = 5, 3
# Up to so many more are made while each lowers the training loss by this share.
EXTRA_STEPS, WORTHWHILE_GAIN = 5, 0.1
# The least noise of a standardised target, and the degrees of freedom a row above which a fit
# nearly interpolates.
LEAST_VARIANCE, MAX_EDF_PER_ROW = 1e-8, 0.75

# Floors under the classes' probabilities must lower the held-out loss by this share, and by this
# many nats. So many rounds of EM update them.
FLOORS_GAIN, FLOORS_NATS, EM_ROUNDS = 0.01, 10.0, 20

# --- Newton's method

# ZᵀCZ is recomputed once the curvatures, scaled to sum to 1, have changed by this much in all. It
# is also recomputed every so many steps, and then from four times as many rows if it samples.
STALE_CURVATURE, STEPS_PER_HESSIAN = 0.15, 10
# ZᵀCZ omits the rows of least curvature, up to this share of the total.
FLAT_CURVATURE = 0.01
# With more columns than SKETCHED_ABOVE, a row's leverage is estimated along so many random
# directions, and is then computed exactly if it is high.
SKETCHED_ABOVE, SKETCH_DIRECTIONS, HIGH_LEVERAGE = 600, 100, 0.25
# Conjugate gradients end at this share of the first squared residual, or after so many rounds.
CG_RESIDUAL, CG_ROUNDS = 0.01, 6
# Armijo's rule: a step must give this share of the decrease that its slope promises.
SUFFICIENT_DECREASE = 1e-4

# --- The Gaussian process: its coordinates

# Standard scores are softly clipped at this.
CLIP = 4.0
# The approximate budget of coordinates for all numeric features.
COORDINATES = 600
# A feature's ramps fall into stretches with a scale each, so that a threshold can stand out.
PROCESS_RAMPS, RAMPS_PER_STRETCH, COMBINATION_RAMPS = 16, 4, 4
PROCESS_LEVELS, CODE_LENGTH = 32, 16
# Combinations are made of features with more values than FEW_VALUES, unless they are too many.
FEW_VALUES, MOST_COMBINED = 10, 300
COMPONENTS, DIFFERENCES, CORRELATED = 12, 12, 0.6

# --- The Gaussian process: its metric

# Each step sees a batch of rows, drawn from the first METRIC_ROWS.
BATCH_ROWS, METRIC_ROWS = 640, 30_000
# Adam's steps, on pure noise and on a clean table. Its first rate is TRAVEL over its steps.
METRIC_STEPS, TRAVEL = (30, 80), 12.0
LEAST_POWER = 0.2
# Added to r², whose rounding error a small power would otherwise magnify.
SOFTENING = 1e-5
# The precisions of the prior on the effects of groups, features and kinds. Two classes say little
# a row.
SCALE_PRECISIONS, BINARY_SCALE_PRECISIONS = (1.2, 1.2, 1.0), (6.0, 6.0, 1.0)
# Three effects move each scale, so each takes this share of Adam's step.
EFFECT_RATE = 0.7
# With no noise, the evidence for labels grows without bound as the rows of a class draw together.
# So the noise is at least this until the groups' scales are fixed, for the last quarter of steps.
LABEL_NOISE = 0.25
# Relative to the amplitude: the least noise, and the least at which float32 is safe, to fit and to
# predict.
JITTER, SINGLE_PRECISION_NOISE, SINGLE_PREDICTION_NOISE = 1e-8, 1e-3, 0.05

# --- The Gaussian process: its fit

# The most rows of a cell, on pure noise and on a clean table. The cells together hold each row
# OVERLAP times. A table of up to WHOLE_CELLS times those rows is one cell.
CELL_ROWS, OVERLAP, WHOLE_CELLS = (1600, 3600), 2.0, 1.4
# For two classes: a row's least curvature, the power of it that is its weight, and the furthest
# that its working response lies from u.
LEAST_CURVATURE, TEMPERING, LONGEST_STEP = 1e-4, 0.6, 25.0
# A second process, on the labels, is fitted if the first lowered the loss by this share.
SECOND_PROCESS_GAIN = 0.003
# It takes this many rows at most. On a longer table, a trial on a few rows must first lower their
# loss by this share.
PROCESS_ROWS, TRIAL_ROWS, TRIAL_GAIN = 100_000, 5000, 0.01
# The means and the precisions of the prior on the four parameters that calibrate it for classes,
# and the most rows times classes that they are fitted to.
CALIBRATION_PRIOR, CALIBRATION_ENTRIES = ((-3.0, 0.0, 0.0, 0.0), (1.0, 4.0, 0.4, 4.0)), 30_000
# Under a log link, of a target whose mean is 1: the width and the floor of `SoftLog`.
SOFT_LOG_WIDTH, SOFT_LOG_FLOOR = 0.1, -3.0

# --- Effects of exact values

# Values recur enough if the distinct ones are under this share of the rows.
DISTINCT_SHARE = 0.8
# Pairs are made of so many of the most relevant features.
PAIRED_VALUES = 24
# A term is tried above this z-score, in which a value counts as about so many rows at most.
VALUE_SCORE, VALUE_ROWS = 2.0, 20
# It is kept if it gains so many nats. The search ends after so many terms, or so many failures.
VALUE_GAIN, MOST_VALUE_TERMS, VALUE_FAILURES = 3.0, 8, 3
# What the best of so many terms gains on noise, in nats.
VALUE_OPTIMISM = 6.0

# --- The average

# The precision of a Gaussian prior that the shares are equal: for rows left out singly, and for
# folds, whose rows depend on each other and so say less than their number suggests.
EQUAL_SHARES_PRIOR = (30.0, 500.0)
# That of a prior that they sum to 1.
UNIT_TOTAL_PRIOR = 10.0
# With several classes the fits are underconfident, so their shares may sum to this much.
MAX_TOTAL = 1.4
# A candidate with less than this share of the largest is not worth its time at prediction.
NEGLIGIBLE_SHARE = 0.05
# The prior variances are fitted to every row, so a held-out loss is optimistic: by about this many
# nats, or this many a row on a tiny table, and twice that with as many features as rows.
OPTIMISM, OPTIMISM_PER_ROW = 4.0, 0.03
# What the average must gain beyond that to be believed: nats for each term that was picked by its
# fit, and a multiple of the metric's estimated optimism. Both are about what pure noise gives.
PICKED_OPTIMISM, METRIC_OPTIMISM = 2.5, 2.0
# The multiple of that estimate which is charged when the shares are chosen.
CHARGED_OPTIMISM = 0.6
# A repeated row's copies are used only if they lower the held-out loss by this many nats.
REPEATS_GAIN = 10.0

# --- Long tables

# The rows on which the terms are chosen, for one function u.
SAMPLE_ROWS = 16_000
# Beyond this many rows times functions, only the leading candidate of terms is refitted.
BLENDED_UP_TO = 150_000
# The most steps of a refit, and its tolerance. After a step, a tenth of its gain is left.
REFIT_STEPS, REFIT_TOL = 6, 0.01
# A longer table is first fitted on one row in THINNING, which leaves few steps for the whole.
THINNED_ABOVE, THINNING = 200_000, 8
HESSIAN_ROWS_PER_COLUMN = 12
# A level with less than this share of the rows is drawn more often for a Hessian.
SCARCE = 0.01
# A row whose slope is under this share of the mean is skipped in a gradient.
FLAT_SLOPE = 1e-4

# --- Arithmetic

# Below this, a probability or a curvature is lost in rounding.
TINY = 1e-12
# A kernel's exponent is floored here, under rounding error, since subnormals slow BLAS down.
LEAST_EXPONENT = -30.0
# On so few rows float32 saves no time.
FEW_ROWS = 200
# Means, variances and slopes that only set a scale come from so many rows, as do importances.
MOMENT_ROWS = 1000
# Rows handled at a time, few enough for the cache: of a table, of Z, of a kernel, and of a
# Cholesky factor.
BLOCK_ROWS, GRAM_ROWS, KERNEL_ROWS, FACTOR_BLOCK = 8192, 2048, 256, 128
