"""Choosing rows from a list: greedily, and then by exchanges.

For the linear estimate, the effect of every possible exchange has a closed form. Any other loss
tries the exchanges that cost the linear estimate least.
"""

import numpy as np

from cssim.acquisition.hardware.row_list import Menu
from cssim.core.linalg import squared_norms
from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.sensing.optim.patterns.linear_estimate import LinearEstimate
from cssim.sensing.optim.patterns.loss import Extras, Loss

#: The search makes this many exchanges for each row, unless that takes more than `_MOST_WORK`
#: multiply-adds, which is a few seconds.
_EXCHANGES_PER_ROW = 8
_MOST_WORK = 3e10
#: A row that has just come or gone stays so for this many exchanges, so that the search does not
#: fall straight back into the optimum that it is leaving.
_TABU = 7
#: Another loss tries this many replacements for a row at a time.
_SHORTLIST = 4


class Chooser:
    """The linear estimate's error, for any choice of rows from a menu of K.

    Parameters
    ----------
    estimate : LinearEstimate
    menu : Menu
    """

    def __init__(self, estimate: LinearEstimate, menu: Menu) -> None:
        self._menu = menu
        # The rows are orthogonal, so the covariance's floor is only more noise on each reading.
        self._noise = estimate.noise + estimate.covariance.floor
        # Column k of these gives reading k's covariance with other readings, and with the target.
        self._factors = np.ascontiguousarray(menu.read(estimate.covariance.factor.conj()).T)
        self._crosses = np.ascontiguousarray(menu.read(estimate.cross.conj()).T)
        self._variances = squared_norms(self._factors)
        self._strengths = squared_norms(self._crosses)
        self._known: dict[int, tuple[Array, Array]] = {}

    def choose(self, M: int) -> Array:
        """Return the indices of M rows that leave a low error."""
        if self._menu.lines is not None:
            return self._greedy_lines(M, self._menu.lines)
        return self._search(self._greedy(M))

    def _products(self, row: int) -> tuple[Array, Array]:
        """Return the (K,) inner products of all the factors with one row's, and of the crosses."""
        if row not in self._known:
            covariances = self._factors @ self._factors[row].conj()
            self._known[row] = covariances, self._crosses @ self._crosses[row].conj()
        return self._known[row]

    def _greedy(self, M: int) -> Array:
        """Take M times the row that explains most of what is left, as in a pivoted Cholesky."""
        variances = self._variances.copy()
        strengths = self._strengths.copy()
        # Each row of these belongs to the part of a chosen reading that is new, at unit variance.
        with_readings = np.zeros((M, len(variances)), self._factors.dtype)
        with_target = np.zeros((M, self._crosses.shape[1]), self._crosses.dtype)
        chosen = np.empty(M, int)
        for m in range(M):
            gains = strengths / (variances + self._noise)
            gains[chosen[:m]] = -np.inf
            row = int(gains.argmax())
            chosen[m] = row
            size = np.sqrt(variances[row] + self._noise)
            earlier = with_readings[:m, row]
            new = (self._products(row)[0] - earlier.conj() @ with_readings[:m]) / size
            cross = (self._crosses[row] - earlier @ with_target[:m]) / size
            overlap = (
                self._crosses @ cross.conj() - (with_target[:m] @ cross.conj()) @ with_readings[:m]
            )
            strengths += (
                np.abs(new) ** 2 * np.vdot(cross, cross).real - 2 * (new.conj() * overlap).real
            )
            variances = (variances - np.abs(new) ** 2).clip(0)
            with_readings[m] = new
            with_target[m] = cross
        return chosen

    def _greedy_lines(self, M: int, lines: list[Array]) -> Array:
        """Take, again and again, the line that explains most for each row that it costs."""
        factors = self._factors.copy()
        crosses = self._crosses.copy()
        remaining = list(lines)
        chosen = np.empty(0, int)

        def whitening(line: Array) -> Array:
            readings = factors[line] @ factors[line].conj().T + self._noise * np.eye(len(line))
            return np.linalg.inv(np.linalg.cholesky(readings))

        while len(chosen) < M:
            offers = [line[: M - len(chosen)] for line in remaining]
            gains = [squared_norms(whitening(line) @ crosses[line]).mean() for line in offers]
            line = remaining.pop(int(np.argmax(gains)))[: M - len(chosen)]
            chosen = np.r_[chosen, line]
            white = whitening(line)
            new = white @ factors[line]
            shares = factors @ new.conj().T
            crosses -= shares @ (white @ crosses[line])
            # What is left has the covariance F (I - new^H new) F^H. This is its square root.
            values, axes = np.linalg.eigh(new @ new.conj().T)
            root = (axes / (1 + np.sqrt(1 - values.clip(0, 1)))) @ axes.conj().T
            factors -= shares @ (root @ new)
        return chosen

    def exchange_gains(self, chosen: Array) -> tuple[float, Array]:
        """Return the variance that M rows explain, and the (M, K) gain of each exchange.

        Entry (i, k) is for replacing the i-th chosen row by row k of the menu.
        """
        covariances, overlaps = map(np.array, zip(*map(self._products, chosen), strict=True))
        inverse = np.linalg.inv(covariances[:, chosen] + self._noise * np.eye(len(chosen)))
        # These weights estimate each reading from the chosen ones. The rest is its innovation.
        weights = inverse @ covariances
        residuals = overlaps - overlaps[:, chosen] @ weights
        variances = self._variances - np.einsum("mk,mk->k", covariances.conj(), weights).real
        strengths = (
            self._strengths - np.einsum("mk,mk->k", weights.conj(), overlaps + residuals).real
        )
        explained = inverse @ overlaps[:, chosen]
        pivots = inverse.diagonal().real[:, None]
        losses = (explained @ inverse).diagonal().real[:, None] / pivots
        # Without row i, each innovation gets back the part that only row i explained.
        returned = np.abs(weights) ** 2 / pivots
        strengths = strengths + 2 * (weights.conj() * (inverse @ residuals)).real / pivots
        gains = (strengths + returned * losses) / (
            variances.clip(0) + self._noise + returned
        ) - losses
        gains[:, chosen] = -np.inf
        return float(explained.trace().real), gains

    def _search(self, chosen: Array) -> Array:
        """Make the best exchange again and again, even if it loses, and keep the best choice."""
        M = len(chosen)
        K = len(self._variances)
        work = K * (3 * M * M + self._factors.shape[1] + self._crosses.shape[1])
        n_exchanges = min(_EXCHANGES_PER_ROW * M, int(_MOST_WORK / work))
        best = chosen.copy()
        most = -np.inf
        moved_at = np.full(K, -np.inf)
        for exchange in range(n_exchanges):
            explained, gains = self.exchange_gains(chosen)
            if explained > most:
                best = chosen.copy()
                most = explained
                logger.info("choosing the rows: exchange %d of %d", exchange + 1, n_exchanges)
            is_recent = exchange - moved_at <= min(_TABU, M // 2)
            gains[:, is_recent] = -np.inf
            gains[is_recent[chosen]] = -np.inf
            place, row = np.unravel_index(gains.argmax(), gains.shape)
            if gains[place, row] == -np.inf:
                break
            del self._known[chosen[place]]
            moved_at[[chosen[place], row]] = exchange
            chosen[place] = row
        return best


def exchange_rows(
    loss: Loss,
    chosen: Array,
    extras: Extras,
    chooser: Chooser,
    menu: Menu,
    rng: np.random.Generator,
) -> tuple[Array, Extras]:
    """Replace each row in turn by the best of a few others, if that lowers any loss."""
    chosen = chosen.copy()
    n_turns = loss.exchanges // (_SHORTLIST + 1)
    for turn in range(n_turns):
        logger.info("choosing the rows: exchange %d of %d", turn + 1, n_turns)
        place = turn % len(chosen)
        Phi = menu.rows(chosen)
        if place == 0:
            extras = loss.refresh(Phi, extras)
        gains = chooser.exchange_gains(chosen)[1][place]
        ranking = np.argsort(-gains, kind="stable")[: len(gains) - len(chosen)]
        # Ranks are drawn evenly on a log scale, as the best few are often neighbours of each other.
        ranks = np.unique((len(ranking) + 1) ** rng.random(_SHORTLIST) // 1).astype(int) - 1
        offers = np.r_[chosen[place], ranking[ranks] if len(ranking) else ranking]
        batch = rng.integers(2**63)
        values = []
        for row in menu.rows(offers):
            Phi[place] = row
            values.append(loss.value(Phi, extras, np.random.default_rng(batch)))
        chosen[place] = offers[np.argmin(values)]
    return chosen, extras
