"""Small PyTorch networks that read a patient's encoded fields as a sequence."""

import copy
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from pipelines.columns import Matrix
from pipelines.models.base import LogOddsClassifier
from pipelines.preparation.weights import effective_weights, numbered_groups
from schemas.arrays import Floats, Ints
from scoring.statistics.resampling import assign_folds

BATCH_ROWS = 128
VALIDATION_FOLDS = 5


class Reader(nn.Module):
    """A convolution or an LSTM, then one linear layer over every position.

    Fields have no natural order, so pooling, or the last state alone, would lose which is which.
    """

    def __init__(self, layer: str, length: int, width: int) -> None:
        super().__init__()
        both_ways = layer == "bilstm"
        self.layer = (
            nn.Conv1d(1, width, kernel_size=3, padding=1)
            if layer == "cnn"
            else nn.LSTM(1, width, batch_first=True, bidirectional=both_ways)
        )
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(length * width * (1 + both_ways), 1)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if isinstance(self.layer, nn.Conv1d):
            states = self.layer(rows[:, None, :]).relu()
        else:
            states = self.layer(rows[:, :, None])[0]
        return self.head(self.dropout(states.flatten(1)))[:, 0]


@dataclass(eq=False, repr=False)
class Network(LogOddsClassifier):
    """Trains until a held-out fifth of the groups stops improving, and keeps the best epoch."""

    layer: str = "cnn"
    width: int = 8
    learning_rate: float = 0.01
    max_epochs: int = 100
    patience: int = 6
    random_state: int = 0

    def fit(
        self, X: Matrix, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        torch.set_num_threads(1)
        groups = numbered_groups(groups, len(y))
        held_out = assign_folds(y, groups, VALIDATION_FOLDS, self.random_state) == 0
        rows, outcomes, counts = map(_tensor, (X, y, effective_weights(y, sample_weight)))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.random_state)
            self.reader_ = Reader(self.layer, rows.shape[1], self.width)
            optimiser = torch.optim.AdamW(self.reader_.parameters(), self.learning_rate, fused=True)
            training = torch.tensor(np.flatnonzero(~held_out))
            self.losses_: list[float] = []
            best, best_epoch, kept = math.inf, 0, copy.deepcopy(self.reader_)
            for epoch in range(self.max_epochs):
                self.reader_.train()
                for batch in training[torch.randperm(len(training))].split(BATCH_ROWS):
                    optimiser.zero_grad()
                    log_loss(self.reader_(rows[batch]), outcomes[batch], counts[batch]).backward()
                    optimiser.step()
                margins = self._margins(rows[held_out])
                loss = float(log_loss(margins, outcomes[held_out], counts[held_out]))
                self.losses_.append(loss)
                if loss < best:
                    best, best_epoch, kept = loss, epoch, copy.deepcopy(self.reader_)
                elif epoch - best_epoch >= self.patience:
                    break
        self.reader_ = kept
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self._margins(_tensor(X)).numpy(), dtype=np.float64)

    def _margins(self, rows: torch.Tensor) -> torch.Tensor:
        self.reader_.eval()
        with torch.no_grad():
            return torch.cat([self.reader_(batch) for batch in rows.split(4096)])


def _tensor(values: Matrix) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(values, dtype=np.float32))
