"""The constants of naming, one object for each stage. Lengths are in spacings.

A spacing is the median distance between neighbouring nuclei. `benchmarks.ablation` turns off each
rule here in turn.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Separation:
    """How the nuclei of a field of view are separated into animals."""

    loose_gap: float = 12.0
    """The widest gap within an animal. The ganglia of one head lie up to 10 apart."""
    tight_gap: float = 5.0
    """The gap that often still separates animals which lie close together."""
    smallest_group: int = 4
    """The fewest nuclei that are listed as a left-out group. Fewer are strays."""
    one_animal: float = 1.25
    """The most nuclei of a proposed body, over those of the atlas's fullest specimen."""
    body_reach: float = 3.0
    """The distance from any expected nucleus beyond which a nucleus is outside an animal."""
    border_reach: float = 1.5
    """How near to an expected nucleus one outside a proposal must be, for the animal to take it."""
    most_overlap: float = 0.2
    """The share of a body's nuclei that a better body may claim without ruling it out."""
    complete: float = 0.85
    """The share of its nuclei that a body must have names for, to need no further proposals."""
    tracings: int = 2
    """How often slender bodies are traced, each time among the nuclei that are still free."""
    exchange_tails: bool = True
    """Whether two bodies whose traces cross are also proposed with their tails exchanged."""
    join_pieces: bool = True
    """Whether a partial body is also proposed together with the nearest piece."""
    untangle: bool = True
    """Whether a traced body is also proposed without the nuclei that its neighbours take."""


@dataclass(frozen=True)
class Search:
    """How the pose is annealed from its starts."""

    first_blur: float = 0.6
    """The blur at which annealing begins, over the spread of the atlas across its long axis."""
    blurs: tuple[float, ...] = (1.0, 0.8, 0.65, 0.5, 0.38, 0.28, 0.2, 0.13)
    """The blur of each step, as a share of the first."""
    again: tuple[float, ...] = (0.55, 0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.16, 0.13)
    """The blur of each step for variations of a finished pose, as a share of the first."""
    progress: float = 0.08
    """The share of the usual evidence that variations must gain for the result to be varied too."""
    survivors: float = 0.55
    """The share of the poses of each handedness that go on after a step."""
    lead: float = 8.0
    """The lag in log likelihood, per root of the number of nuclei, at which a pose is dropped."""
    convincing: float = 0.85
    """The share of the usual evidence from which a pose is not varied."""
    fair: tuple[float, float] = (0.5, 0.96)
    """The shares, of the usual evidence and of the nuclei named, that need no further starts."""
    sever: bool = True
    """Whether a body that may touch itself is also opened at its widest gap."""
    temperature: float = 1.2
    """The divisor of rival poses' log likelihoods, per root of the number of nuclei."""
    strain: float = 0.2
    """The standard deviation of stretch and shear, from a start."""
    clutter: float = 0.04
    """The least share of nuclei that have no name."""
    no_cells: float = 0.5
    """The blur, beyond the atlas's own scatter, at which it shows its shape but not its cells."""
    slip: float = 3e-5
    """The least likelihood of a pin, over that of a perfect one, since a user can slip."""
    most_points: int = 700
    """The most nuclei that are sampled, which keeps the time linear in the size of the atlas."""
    side_cuts: bool = True
    """Whether a body may be cut at its sides, and not only at its ends."""


@dataclass(frozen=True)
class Staging:
    """How the stage of a developing body is found. Pairs are for many nuclei, and for `few`."""

    few: int = 60
    """The count of nuclei below which wrong poses fit well too, so each stage is searched."""
    miscount: float = 0.03
    """The usual difference between the numbers of nuclei and of cells, as a share."""
    stride: tuple[int, int] = (4, 2)
    """How many stages to either side the search at one stage covers."""
    seeds: tuple[int, int] = (2, 4)
    uncovered: float = 0.15
    """The most stages that are searched, and the probability of the rest at which to stop."""
    modes: tuple[int, int] = (20, 64)
    """How many modes of the atlas serve to compare starts, and to improve the better ones."""
    slack: float = 0.02
    """The standard deviation of each term of the affine map, from a start."""
    faulty: float = 0.03
    """The share of cells that lack a nucleus, and of nuclei that are false, in a pose's search."""
    finalists: tuple[tuple[int, ...], ...] = ((3, 2, 1), (6, 4))
    """How many poses of each handedness go on in each round of improving them."""
    lead: float = 20.0
    """A finished pose is dropped if its log likelihood is behind by this."""
    variations: int = 3
    """How often a pose among many nuclei is turned a little, while that helps."""
    improved: tuple[int, int] = (2, 4)
    """How many of the best namings move to their likeliest stage, and are sampled there."""
    rounds: int = 2
    """The most rounds of that. Another follows if the stage has changed."""
    same: float = 0.5
    """The share of equal names from which two namings are one answer."""
    missing: tuple[float, float] = (0.4, 20.0)
    false: tuple[float, float] = (0.4, 20.0)
    """The beta priors on the share of cells without a nucleus, and of nuclei that are no cell."""
    strain: float = 0.1
    """The scale of a specimen's stretch and shear."""
    scatter: float = 0.4
    """The standard deviation of the log variance of a specimen, over the atlas's."""
    lost: tuple[float, float] = (0.45, 0.07)
    """The mean sampled probability at which all confidences are halved, and over what range."""
    temperature: tuple[float, float] = (1.3, 0.01)
    """The scores of rival namings are divided by a constant plus so much for each nucleus."""


@dataclass(frozen=True)
class Loop:
    """The model of the default method, and how the loop matches and refits it."""

    turns: int = 2
    tail: float = 8.0
    """The squared Mahalanobis distance past which costs grow only logarithmically."""
    usual_surprise: float = 2.0
    """The median of those distances among rightly named nuclei."""
    end_sharpness: float = 0.4
    """How sharply a cut end hides names, against a cut side. Nuclei vary most along the body."""
    shading: bool = True
    """Whether a trend in the features across the body is fitted and undone."""
    image_weight: float = 0.8
    """The weight of detection's log odds, which are a little overconfident on real images."""
    second_look: float = 12.0
    """The squared Mahalanobis distance past which an image is searched again for a name."""
    candidates: int = 10
    """How many nuclei each name may take."""
    pairs_per_name: int = 6
    """How many of each name's couplings go to the solver exactly."""


@dataclass(frozen=True)
class Sampling:
    """How matchings are sampled, and names chosen from their marginal probabilities."""

    hot: float = 0.5
    cold: float = 0.68
    """The inverse temperatures `hot` and `cold`.

    Visits are counted at the second, since the random field is overconfident.
    """
    sweeps: tuple[int, int, int] = (5, 12, 8)
    """The numbers of sweeps: to burn in, and then in each cycle to anneal and to count."""
    cycles: tuple[int, int] = (3, 10)
    """The fewest and the most cycles. There is one for each 0.4% of names in doubt."""
    rounds: int = 3
    """The most rounds of sampling and refitting after the first, short one."""
    candidates: int = 20
    """The number of nuclei that each name may take: more than the solver's, as some wander far."""
    rejected_weight: float = 0.04
    """The weight of a rejected move, since real nuclei stray further than the model allows."""
    hysteresis: float = 0.25
    """The gain in probability for which a name changes after an edit."""


@dataclass(frozen=True)
class Verdict:
    """How evidence and an atlas's calibration become a refusal or a confidence."""

    luck: float = 6.0
    """The evidence, in all, that trying many poses finds in any nuclei."""
    unexplained: tuple[float, float] = (0.15, 1.0)
    """The share of nuclei that may have no name, and the cost of further ones per named one."""
    chance_spread: tuple[float, float] = (0.1, 1.2)
    """The spread of decoys' evidence: a share of the usual, and a multiple of 1 / √nuclei."""
    no_stranger: float = 1.75
    """The standard deviations above decoys from which even an unusual body is named."""
    feature_margin: float = 0.2
    """The log odds, per nucleus, that another order of the features or each left out must gain."""
    patch: int = 40
    """How many neighbouring names show the fit in one place."""
    patch_excess: float = 0.28
    """The misfit over that of the better patches from which a patch is distrusted."""
    trial_namings: bool = True
    """Whether rival poses are compared after a quick naming in each, and not as annealed."""
    calibrated: bool = True
    """Whether confidences follow the atlas's cross-validation."""


@dataclass(frozen=True)
class Learning:
    """How the cells that recur are discovered in specimens without names."""

    whole: float = 0.85
    """The fewest nuclei of a reference, as a share of the upper quartile over the specimens."""
    well_named: float = 0.7
    """The given names, per nucleus of one specimen, that take the place of a reference."""
    noise: tuple[float, float] = (0.4, 0.25)
    """The smooth and the independent noise on copies of a reference."""
    noise_length: float = 8.0
    """The distance over which the smooth noise changes."""
    lengthwise: tuple[float, float] = (3.0, 1.5)
    """Factors on the two noises along a slender body, where nuclei vary most."""
    rounds_apart: int = 4
    rounds_together: int = 5
    folds: int = 3
    least_agreement: float = 0.3
    """The least share of nuclei on which the halves must agree to have a common arrangement."""
    cross_halves: bool = True
    """Whether the first half, like the second, goes on as the other half's atlas named it."""
    search_again: bool = True
    """Whether some rounds seek the pose anew wherever it may be wrong."""
    suspect_misfit: float = 0.08
    """The misfit over the median from which a slender body's pose may be wrong."""
    excess_misfit: float = 0.25
    """The misfit over the median from which a specimen is left out."""
    least_sure: float = 0.6
    """The share of the median confidence below which a specimen is left out."""
    rarest: float = 0.3
    """The share of the specimens that must have a cell."""
    trial_share: float = 0.65
    """The share of specimens below which a cell is dropped for now, before the last round."""
    rivals: float = 2.5
    """The distance within which rare cells may compete, and so are not dropped together."""
    radii: tuple[float, ...] = (0.7, 1.2, 2.0, 3.5)
    """The distances within which spare nuclei may be one cell, tried in turn."""
    chance: float = 0.01
    """The greatest probability that as many stray nuclei would gather in one place."""


SEPARATION = Separation()
SEARCH = Search()
STAGING = Staging()
LOOP = Loop()
SAMPLING = Sampling()
VERDICT = Verdict()
LEARNING = Learning()
