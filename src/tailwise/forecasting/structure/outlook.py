"""A structural forecast: the law of each step's size, the chance of a zero, and the ceiling."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Bools, Floats

COMPONENTS = ("trend", "cycles", "calendar", "covariates")
_MAX_LOG = 300.0  # Keeps the exponential, and its square, finite.


def tempered(rises: Floats, knee: Floats | float) -> Floats:
    """Return the log of a factor that compounds up to ``exp(knee)``, and then follows its tangent.

    A normal law of the logarithm would otherwise turn one unsure slope into millions.
    """
    return np.minimum(rises, knee) + np.log1p(np.maximum(rises - knee, 0))


@dataclass(frozen=True)
class Outlook:
    """n origins and S steps. The axis of size 2 is the link: linear, and then logarithmic.

    Sizes are in the target's units under the linear link, and are logs of those under the other.
    """

    links: Floats  # (n, 2, 1): the weight of each
    parts: Floats  # (n, 2, S, COMPONENTS): they add up to the centre
    deviations: Floats  # (n, 2, S)
    chances: Floats  # (n, S): of a value other than zero
    ceilings: Floats  # (n, 1)
    shifted: Floats  # (n, 1): the weight of the settings that have seen a level shift
    knees: Floats  # (n, 1): the error of the logarithm up to which it compounds

    @classmethod
    def of_mixture(
        cls,
        parts: Floats,
        variances: Floats,
        weights: Floats,
        is_log: Bools,
        unit: Floats,
        chances: Floats,
        ceilings: Floats,
        has_shifted: Bools,
        knee: float,
    ) -> "Outlook":
        """Match the moments of each link's settings. Arrays are (n, K, ...), in ``unit`` (n,)."""
        within = weights[:, None] * np.stack([~is_log, is_log])
        links = within.sum(axis=2, keepdims=True)
        within /= np.where(links > 0, links, 1)
        mixed = (within @ parts.reshape(*weights.shape, -1)).reshape(-1, 2, *parts.shape[2:])
        apart = parts.sum(axis=3) - mixed.sum(axis=3)[:, is_log.astype(int)]
        deviations = np.sqrt(within @ (variances + apart**2))
        mixed[:, 0] *= unit[:, None, None]
        deviations[:, 0] *= unit[:, None]
        mixed[:, 1, :, 0] += np.log(unit)[:, None]
        shifted = (weights * has_shifted).sum(axis=1, keepdims=True)
        return cls(
            links,
            mixed,
            deviations,
            chances,
            ceilings[:, None],
            shifted,
            np.full(shifted.shape, knee),
        )

    def or_usual(self, is_unknown: Bools, usual: Floats) -> "Outlook":
        """Give the origins that have had no size yet the panel's log mean and variance."""
        links, parts, deviations = self.links.copy(), self.parts.copy(), self.deviations.copy()
        links[is_unknown], parts[is_unknown], deviations[is_unknown] = [[0], [1]], 0, 0
        parts[is_unknown, 1, :, 0], deviations[is_unknown, 1] = usual[0], np.sqrt(usual[1])
        return replace(self, links=links, parts=parts, deviations=deviations)

    def sizes(self, scores: Floats) -> Floats:
        """Return the sizes, (n, S, k), at ``scores`` deviations: (k,) or (n, S, k)."""
        centres, deviations = self.parts.sum(axis=3, keepdims=True), self.deviations[..., None]
        linear = centres[:, 0] + deviations[:, 0] * scores
        return self._mixed(
            linear, centres[:, 1] + tempered(deviations[:, 1] * scores, self.knees[..., None])
        )

    def scores(self, y: Floats) -> Floats:
        """Return about how many deviations each size, (n, S), lies from the centre."""
        logs = np.log(y, out=np.full(y.shape, np.nan), where=y > 0)
        errors = np.stack([y, logs], axis=1) - self.parts.sum(axis=3)
        beyond = np.clip(errors[:, 1] - self.knees, 0, _MAX_LOG)
        errors[:, 1] += np.expm1(beyond) - beyond
        is_used = (self.links > 0) & (self.deviations > 0)
        shares = np.divide(
            self.links * errors, self.deviations, np.zeros_like(errors), where=is_used
        )
        return shares.sum(axis=1)

    def components(self) -> Floats:
        """Return the trend, and what each later part adds to those before it: (n, S, 4)."""
        sums = self.parts.cumsum(axis=3)
        return np.diff(self._mixed(sums[:, 0], sums[:, 1]), prepend=0) * self.chances[..., None]

    def _mixed(self, linear: Floats, log: Floats) -> Floats:
        weights = self.links[..., None]
        return weights[:, 0] * linear + weights[:, 1] * np.exp(np.minimum(log, _MAX_LOG))
