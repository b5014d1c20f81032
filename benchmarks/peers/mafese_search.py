"""Runs in mafese's own environment: TABLE.npz OPTIMISER FITS. Prints CPU seconds for each fit."""

import sys
import time

import numpy as np
from mafese.wrapper.mha import MhaSelector
from sklearn.linear_model import LogisticRegression


class CountedLogistic(LogisticRegression):
    fits = 0

    def fit(self, X, y):
        CountedLogistic.fits += 1
        return super().fit(X, y)


if __name__ == "__main__":
    path, optimiser, fits = sys.argv[1:]
    table = np.load(path)
    selector = MhaSelector(
        estimator=CountedLogistic(),
        optimizer=optimiser,
        optimizer_paras={"epoch": int(fits) // 20, "pop_size": 20},
        termination={"max_fe": int(fits)},
        seed=0,
        verbose=False,
    )
    start = time.process_time()
    selector.fit(table["X"], table["y"])
    print((time.process_time() - start) / CountedLogistic.fits)
