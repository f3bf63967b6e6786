"""The statistical thresholds, each with its unit and its reason.

A model's *size* is the root mean square distance of its surface from its centroid (155 mm for a femur), and its
*extent* the square root of its area (250 mm). Odds are natural logarithms. Step counts and sample counts, which
change the time and not the judgement, stay beside their code.
"""

from dataclasses import dataclass
from typing import Final

SDS_95: Final = 1.96
"""Half the width of a 95 % interval, in standard deviations."""
SDS_50: Final = 0.674
SDS_95_IN_A_PLANE: Final = 2.448
"""The radius of the ellipse that holds 95 % of a Gaussian of two numbers."""


@dataclass(frozen=True)
class OddsRule:
    """to_mirror: by which the mirror image must win, so that a tie goes to the model's side.

    to_refuse: by which the other side must beat a stated one.
    of_a_rival: below which another fit is not ruled out.
    """

    to_mirror: float
    to_refuse: float
    of_a_rival: float


class Odds:
    of_points: Final = OddsRule(2.0, 10.0, 4.0)
    of_a_surface: Final = OddsRule(4.0, 20.0, 14.0)  # its points share errors, so their evidence overstates the odds
    of_an_image: Final = OddsRule(0.0, 4.0, 0.0)  # see `Likeness.clear_lead`
    worth_a_note: Final = 4.0  # a side that is wrong once in 50
    beyond_doubt: Final = 15.0  # three million to one: the other side is not followed any further
    tempering: Final = 4.0  # divides a rival's odds before they set its share of the interval


class Precision:
    """Defaults for noise that is not stated, as shares of the size."""

    click_across_surface: Final = 1 / 200  # 0.8 mm on a femur
    click: Final = 1 / 100  # 1.5 mm on a femur; raters' single picks lie 2 to 4.5 mm from their median
    click_along_surface: Final = 1 / 75  # for a landmark with no training picks on record
    point: Final = 1 / 300  # a tracked pointer, or a segmentation
    belief_in_point: Final = 3.0  # the measurements that this guess counts as
    least_spacing: Final = 1 / 100  # closer points share their errors, so one stands for all


class Strays:
    chi_square: Final = {1: 10.83, 2: 13.82, 3: 16.27}  # by a point's rows: one good point in a thousand exceeds it
    most_doubt: Final = 9.0  # a stray point's variance is at most e⁹ times its own
    thinned_sds: Final = 4.0  # for points that were not fitted, in SDs of the misses of those that were
    points_to_judge_by: Final = 10  # with fewer, a landmark is stray only if four others say so
    spread: Final = 0.1  # of the extent: how far strays scatter, when fits are compared


class Slips:
    """Of a landmark whose precision is not stated, and of a piece of bone that is not joined to the rest."""

    sd: Final = 0.085  # of the size, in each coordinate: 15 to 30 mm on a femur, as raters' worst picks are
    chance: Final = 0.03  # for each landmark; 2 to 3 % of raters' single picks are set aside
    chance_that_counts: Final = 0.25  # from here on a slip is allowed for in full
    unseen_weight: Final = 0.5  # on the variance of a slip that nothing checks, since all landmarks do not slip at once
    unchecked: Final = 0.5  # the share of a slip's variance that stays unseen, from which the user is told
    piece_shift: Final = 0.08  # of the size: 12 mm on a femur, so that 20 mm of shortening is within reach
    piece_turn: Final = 0.09  # radians, 5°


class Departure:
    """Standard deviations between populations. Set on a third of the people of three sets of femora."""

    stretch: Final = 0.055  # a share; slender young adults are 10 % longer for their girth than stout old ones
    uneven_stretch: Final = 0.045  # at the ends, in opposite senses: one part may be long and another short
    twist: Final = 0.035  # radians for each girth of length: 10° from end to end of a femur, as anteversion varies
    least_twist: Final = 0.04  # radians, about 2°: less is not worth a mode, so stout bones get none
    offset: Final = 0.0028  # of the extent: 0.7 mm on a femur, about a voxel of threshold


class Sides:
    """How two sides differ where no training pairs tell. Set on pairs of femora and of hip bones."""

    of_population: Final = 0.08  # the share of the population's modes: 2 mm of a femur's length
    of_form: Final = 0.23  # a further share of them, with the size held
    twist: Final = 0.085  # radians, 5°, from end to end
    offset: Final = 0.0008  # of the extent: 0.2 mm on a femur
    roughness: Final = 0.006  # a length's amplitude, over the root of that length times the extent
    white: Final = 0.0004  # of the extent
    fewest_people: Final = 3  # to learn from
    belief_in_usual: Final = 2.0  # the people that these values count as, beside the training pairs
    odds_of_the_same_person: Final = 12.0  # before the fit: a wrong file is rare, and a surface overstates the odds


class Symmetry:
    most_mismatch: Final = 0.007  # of the extent: mean vertebrae have 0.003, and bones with a side 0.017 or more
    least_gap: Final = 0.005  # of the area, for the other half to be used
    around: Final = 0.15  # of the extent: how much of the other half is kept around what it stands in for


class Unlikeness:
    """How a fit's chi-square widens its intervals."""

    belief: Final = 10.0  # the degrees of freedom of Student's t: few points change little
    spacing: Final = 0.04  # of the extent, between the points of a surface that count
    worth_a_note: Final = 1.25  # of a surface; bones of the training population stay below
    between_outlines: Final = 1.25  # the bone departs by so much more than its outlines; set on 24, of four sets
    most_inflation: Final = 1.6  # roughness beyond this tells of the voxels, and no more of the patient


class Refusal:
    impossible_distance: Final = 0.5  # of the size plus the model's own distance, between two landmarks
    beyond_reach: Final = 1.5  # of the model's diagonal, from the middle of the points: a code for "missing"
    point_sd: Final = 0.03  # of the size: points that miss by more are of another object
    point_sd_over_rho: Final = 4.0  # small and irregular structures are picked less precisely, for their size
    landmark_sd_over_scatter: Final = 4.0  # of the training picks
    farthest_points: Final = 0.2  # of the size: points that start so far off are in another frame
    scale: Final = 2.2  # times the model's span, or its inverse: no patient, but another unit
    turn_sd: Final = 0.5  # radians: a pose less sure than this cannot be linearised
    rival_distance: Final = (
        0.3  # of the size, on average between two fits' surfaces: no interval between them is of use
    )
    rival_odds: Final = 6.0  # against such a fit; with more, the intervals widen instead
    looseness: Final = 1.0  # of the size: the SD that a piece's coarse shape leaves; 0.2 for a neck, 2 for a ball
    swap_misfit: Final = 0.25  # the share of the misfit that exchanging two names may leave
    plausible_misfit: Final = 0.07  # of the size, in each coordinate, after that exchange


class Bending:
    """The mean chi-square of a coarse subset of a surface's points: about 1 for a shape of the model's kind."""

    worth_a_note: Final = 1.7  # above nearly all unseen bones of the training population
    of_another_object: Final = 3.0
    spacing: Final = 0.06  # of the extent: wider than roughness and small lesions
    noise: Final = 0.004  # of the extent
    noise_without_residual: Final = 0.01


class Widening:
    rival_sds: Final = 1.5  # a rival as likely as the best lies this many SDs away
    far_rival: Final = 0.4  # of the size, in the root mean square: the rival is another pose, not a variant
    clear_of_points: Final = 0.03  # of the extent: nearer vertices count as seen
    fewest_people: Final = 5  # whose left-out errors can set a factor


class OnBone:
    """Which samples of a scan are anatomy. Set on cut and broken femora, vertebrae and knee MRI."""

    widest_fit: Final = 0.012  # of the extent
    least_agreement: Final = 0.6  # the cosine between the normals
    far_outside: Final = 0.015  # of the extent: no fracture face lies out there
    least_fitting: Final = 0.5  # of the samples, or it is another object
    least_overlap: Final = 0.25  # of the samples: a sliver of overlap with a cropped model fits anything
    most_outside: Final = 0.1  # of the samples
    sunken_sds: Final = 2.0  # deeper inside the shape, a doubted sample is a fracture face
    # A chip is flat where the model is round, and rough. Such a patch is not fitted, and is a break if it is sunken.
    round: Final = 6.0  # the curvature times the extent: a radius under 40 mm on a femur
    flat: Final = 0.65  # the share of that curvature which the patient has
    rough: Final = 1.6  # times the scan's median roughness; simulated chips have 2.6 to 5
    smooth: Final = 0.0002  # of the extent: the least that this median is taken to be
    smallest_chip: Final = 0.02  # of the extent, across
    chip_sds: Final = 3.5  # so deep under the prediction, it is no healthy hollow


class Radiographs:
    """What is assumed of a view's geometry, and of the clicks on it."""

    above_detector_mm: Final = 130.0  # 15 % larger at a metre; a knee lies lower and a heavy patient's hip higher
    above_detector_sd_mm: Final = 60.0
    ball_level_mm: Final = 10.0  # the SD of a ball's or a ruler's height above the bone beside it
    ball_reading_mm: Final = 0.15  # the SD of the length that is read off the picture
    stated_level_mm: Final = 20.0  # the same as a ball's, for a magnification that is stated
    angle_sd: Final = 0.26  # radians between an AP and a lateral view, if each is off by 10°
    least_angle: Final = 0.17  # radians: beams closer to parallel tell no depth
    magnifications: Final = (0.9, 5.0)  # from a pixel size that was scaled to the patient, to a C-arm's closest
    nearest_source_mm: Final = 20.0
    odds_of_a_flip: Final = 10.0  # to take an image for its mirror image; one that was not gained 5 at most
    click: Final = 0.014  # of the extent: 3.5 mm on a femur, where most landmarks lie over other bone


class Outlines:
    """Lengths are shares of the extent. Set on every other femur of one set."""

    least_spacing: Final = 0.012  # closer points share their errors
    least_sd: Final = 0.002  # 0.5 mm on a femur: no edge is drawn better, however smooth the curve
    roughness: Final = 0.0002  # by which the outermost of a real surface lies beyond the smooth one
    most_sd: Final = 0.008
    first_slack: Final = 0.008
    first_reach: Final = 0.04  # a point farther from the start's outline is of another bone
    reach: Final = 0.014  # the same, from the fitted outline
    least_agreement: Final = 0.7  # the cosine between the two curves
    stretch_off: Final = 0.012  # 3 mm on a femur: a stretch that all the rest puts so far away,
    stretch_sds: Final = 4.5  # and by so many SDs, is of another bone
    outer_lead: Final = 0.008  # of two lines of the model that nearly coincide, the outer one is matched
    turn_as_distance: Final = 0.025  # a curve at a right angle matches as poorly as one this far away
    shortest_line: Final = 0.06  # a shorter line of the model's is a bump's, and shows on no radiograph
    worth_a_note: Final = 0.05  # the share of a view's outline that is set aside
    failed: Final = 0.4
    least_fitting: Final = 0.45  # of all points, or there is no fit at all


class Faces:
    """Which samples of a piece are its fracture faces, and which faces belong together. Set on simulated breaks."""

    agreement: Final = 0.75  # the cosine between a sample's normal and the shape's, below which it is not the outside
    depth: Final = 0.012  # of the extent: farther under a rough fit lies no outside, and farther above it no face
    fewest_samples: Final = 30  # of a face: 35 mm² on a femur
    island: Final = 0.1  # of the largest one's area: a smaller one is a crumb that goes with it
    changed: Final = 0.4  # the share of a piece's faces that a better shape must change for a new search
    # Lengths are in spacings of a piece's samples: 1.1 mm on a femur. Roughness is the surface's own, from its voxels.
    close: Final = 0.3  # the gap at which a sample counts half
    samples_of_a_step: Final = 4.0  # what one place along the seam counts as
    least_score: Final = 40.0  # in samples; any two edges fit over a few millimetres
    least_tight_score: Final = 100.0
    least_score_in_a_ring: Final = 20.0  # of two pieces that others have brought together
    least_roughness: Final = 0.06
    tight: Final = 2.8  # roughnesses of misfit; faces that belong together have 1 to 2.8, and others 3 or more
    tight_steps: Final = 1.6  # SDs, for half of the steps
    tight_sunken: Final = 0.15  # samples inside the other piece, for each that touches
    tight_gaping: Final = 0.25  # of the samples that look at each other
    flat: Final = 2.0  # roughnesses from one plane
    loose: Final = 2.0  # for most gaps, and half of the steps
    loose_sunken: Final = 0.5
    loose_gaping: Final = 0.5
    least_loose_misfit: Final = 0.3
    misfits: Final = (2.3, 4.0)  # roughnesses, between which the odds that nothing is missing fall
    odds_by_misfit: Final = (4.5, 0.0)
    odds_if_flat: Final = 1.0  # two saw cuts fit whatever lay between them
    steps: Final = (1.2, 2.1)  # SDs, of neighbouring steps together: a shaft's outline changes by 2 over 15 mm
    odds_by_step: Final = (4.5, 0.0)
    widening: Final = 1.2  # on the SDs that a seam's own residuals give
    weakest_hold: Final = 30.0  # the SD of a motion that the faces do not hold
    of_the_misfit: Final = 0.9  # the least SD of a shift, and of a turn at 20 spacings from the seam


class Placing:
    """Of a piece that no tight seam holds."""

    fewest_samples: Final = 150  # of its outside, 2 cm² on a femur: less fits anywhere
    close: Final = 0.008  # of the extent, from the shape
    most_standing_out: Final = 0.03  # of all pieces, farther than that; right joints leave 0.005, and a wrong one 0.15
    least_fitting: Final = 0.7  # of its points, or it is of another bone
    small: Final = 0.1  # of the model's area: by its outside alone, a smaller piece is placed only near where it lies
    most_doubled: Final = 0.5  # of its points, on the places of other pieces
    usual_shift: Final = 0.1  # of the extent, and
    usual_turn: Final = 0.35  # in radians: the SDs of how far pieces of one scan have moved
    odds_of_lying_near: Final = 12.0  # for a piece that has not moved, against one that could lie anywhere
    odds_of_a_doubled_point: Final = 2.0  # against one that lies where another piece does
    of_a_coarse_score: Final = 0.5  # smoothed faces fit more easily
    chance_score: Final = 15.0  # of a seam between any two faces
    odds_of_a_seam: Final = 8.0  # times the logarithm of its score over that
    same_seam: Final = 3.0  # spacings
    most_shift_sd: Final = 0.06  # of the extent, 15 mm on a femur, and
    most_turn_sd: Final = 0.26  # 15°: a piece that is held less firmly is not placed
    length_of_a_break: Final = 0.25  # of the extent, along a shaft
    overlap: Final = 0.013  # of the extent, 3 mm on a femur: spikes of real faces go less deep
    loose_mm: Final = 5.0  # from this reach of its 95 % interval, or
    loose_degrees: Final = 5.0  # from this one, the user is told


class Stumps:
    """Of the two ends of a gap in a shaft. Lengths are shares of the extent. Set on femora and tibiae."""

    reach: Final = 0.13  # from the faces: 32 mm of each stump count
    least_ring: Final = 0.8  # of the way round
    length: Final = 0.6  # over which a ridge changes
    ridges: Final = 0.006  # the SD of the outline's second wave
    falling: Final = 1.2  # the power by which the finer waves are smaller
    offset: Final = 0.004  # between the stumps
    noise: Final = 0.0012
    most_misfit: Final = 4.0  # the mean chi-square of what is no shaft
    widening: Final = 2.0  # ridges also wind across a gap of themselves
    belief: Final = 3.0  # the degrees of freedom of Student's t


@dataclass(frozen=True)
class AcrossAGap:
    """By how much the linear solution understates the SDs between two pieces that only the shape holds together."""

    length: float
    twist: float
    of_a_shaft: float  # for all else
    of_any_piece: float


class LostBone:
    """Set on gaps in femora and tibiae."""

    by_the_population: Final = AcrossAGap(2.1, 2.5, 1.3, 2.0)
    with_the_other_side: Final = AcrossAGap(1.6, 1.3, 1.6, 1.8)
    usual: Final = 0.1  # of the extent: the mean length of a gap, 25 mm on a femur
    odds_outside_a_shaft: Final = 2.0  # against a gap: a flat or a stout bone seldom loses an even slice
    worth_a_note: Final = 0.1  # the chance of a gap


class Snapping:
    """Lengths are shares of the extent. Set on simulated radiographs of every other femur of one set."""

    blur: Final = 0.002  # 0.5 mm on a femur, across the edge
    along: Final = 0.007  # each way along it; farther, and a round edge would smear
    foot: Final = 0.7  # in blurs: a round bone's shadow is steepest just inside its edge
    clear_of_grain: Final = 4.0  # SDs; an edge half as high is none
    faintest: Final = 0.02  # of the usual edge: the grain of an image that has none
    joint: Final = 0.026  # 6.5 mm on a femur: a joint space and the socket's wall
    behind: Final = (1.0, 2.2)  # SDs of the grain: from no edge behind another to a sure one
    socket_ratio: Final = 8.0  # an edge that is fainter by more is no bone's
    doubt_of_a_socket: Final = 0.85  # the share of its height that an edge with another behind it loses
    least_sd: Final = 0.0028  # 0.7 mm on a femur: edges are found to 0.2 mm, but a few are another bone's
    odds: Final = 0.2  # the length over which a clear edge is as likely as none; most of an outline has one
    sure: Final = 0.7  # the chance from which an edge counts as found
    merged: Final = 0.008  # two parallel lines that are closer show as one
    parallel: Final = 0.9  # a cosine
    same_fit: Final = 0.02  # on average between two fits' vertices
    loose_turn: Final = 0.3  # radians: the SD of a turn that the clicks leave free, within one start
    worth_a_note: Final = 0.75  # the share of the outline that has an edge
    failed: Final = 0.6  # chance alone gives half


class Likeness:
    """An image's score is 1 if it fits as the training images did. Set on turned, cut and spoiled hippocampi."""

    failed: Final = 0.5
    usual: Final = 0.72
    farthest_move: Final = 0.35  # of the margin, on average: a boundary so far from the intensities' fit is another one
    clear_lead: Final = 1.1  # the ratio of two sides' correlations that counts as the odds worth a note
    missed_click_sds: Final = 3.0


class Presence:
    """Set on training hippocampi that were replaced, wholly or by half, with dark noise."""

    inside: Final = -0.1  # of the atlas's margin: the depth from which the image counts as the structure's
    around: Final = 0.45  # of the margin: far enough out to be clear of a hole that is wider than the fit
    contrast_around: Final = 0.7  # of the whole band's, for the surroundings to set the scale
    darker: Final = 0.5  # of half the band's contrast; a tenth of a sound hippocampus is darker by 0.2
    contrast_lost: Final = 0.75  # of a bright structure's lead over its surroundings
    smallest: Final = 0.18  # of the area; sound ones reach 0.11, and a half has 0.35 or more
    failed: Final = 0.7  # of the area that the image shows: with more gone, nothing holds the fit but its neighbours


class Abnormality:
    significance: Final = 0.05  # the share of healthy bones that are called abnormal
    belief_in_the_model: Final = 10  # in people, against the spread that a pattern has among the training shapes
    spread_of_roughness: Final = 0.3  # between people, as the SD of a logarithm
    between_populations: Final = 0.2  # the SD of the log of a bone's largest score; set on three sets, each by each
    most_unlikeness: Final = 2.0  # a bone with higher peaks all over is diseased all over
    least_noise: Final = 0.002  # of the extent: keeps the tests from dwelling on detail that differs between scanners


@dataclass(frozen=True)
class Healthy:
    """By how much healthy bones seem bent, twisted and short, beyond what a linear fit with its matches held allows.

    bend, twist: SDs in degrees. shortening: an SD, of the extent. odds: from which an amount is no such variation.
    may_be_long: whether too much length counts. A slender person's bone is long for its girth, and no break made it so.
    """

    bend: float
    twist: float
    shortening: float
    odds: float
    may_be_long: bool


class Healing:
    """Of a long bone that has healed crooked. Set on every third person of the sets of femora and tibiae."""

    among_people: Final = Healthy(1.6, 7.5, 0.065, 2.0, may_be_long=False)
    between_sides: Final = Healthy(1.0, 3.2, 0.006, 1.5, may_be_long=True)
    near_a_joint: Final = 2.0  # times that bend, at the last level: necks and condyles lean more than shafts bow
    worth_a_look: Final = 0.0  # odds; the first fit has followed a part of the deformity, and so hides it
    # How large the amounts are, as SDs, where they are there at all.
    bend: Final = 15.0  # degrees
    twist: Final = 30.0
    shortening: Final = 0.15  # of the extent: 38 mm on a femur
    shift: Final = 0.04
    slight_shift: Final = 0.006  # of the extent: what any break has, since a bend need not turn about the middle
    sliding: Final = 0.03  # of the extent: how far a shaft's matches may lie from their true places, along it
    straight_among_people: Final = -1.0  # odds of a bend; healthy bones have about −3.5, and one of 7° has 1
    lesion_besides: Final = 0.002  # a search's p-value on a corrected bone, which is never quite a healthy one
    most_bend: Final = 60.0  # degrees
    # Shares of the length.
    least_given: Final = 0.55  # a shorter piece has no two directions to compare
    end: Final = 0.12  # nearer to a joint, no level is tried
    least_beyond: Final = 0.06  # to either side of a level, there must be bone from here on
    blur: Final = 0.015  # added to the level's interval, as a break is no plane
    calluses: Final = ((0.03, 0.003), (0.06, 0.012), (0.11, 0.016))  # to either side; and the height, of the extent
    lump: Final = 0.06  # of the extent: the width of a callus's own lumps
    least_noise: Final = 0.002  # of the extent: as `Abnormality.least_noise`
    usual_miss: Final = 0.006  # of the extent: a point that the fit misses by more counts for less


class Statistics:
    """Of comparing shapes; Testing/Benchmarks/comparing.py checks them."""

    chance_lookalikes: Final = 3  # pairs among 8 to 40 strangers that look like one person's
    chance_lookalike_share: Final = 1 / 8  # the same, of a larger cohort
    fewest_named_pairs: Final = 5  # with fewer, the shapes cannot contradict the names
    most_nearer_share: Final = 1 / 3  # of the others that are nearer than the named partner; for strangers, a half
    within_share: Final = 1 / 3  # of a variable's variance; two sides differ a little even in size
    least_sd: Final = 4e-4  # of the extent: below it lies the mesh's own error
    reach: Final = 0.12  # of the extent: a vertex's surroundings
    doubt_of_sag: Final = 0.5  # the share of a triangle's sag that the normals do not tell
    most_variance_ratio: Final = 2.0  # of a small group to the others


class Solids:
    """Of the pieces to add and to remove. Lengths without a unit are shares of the extent."""

    thickness_mm: Final = 1.0  # what common printers still make
    thickness: Final = 0.01  # on bones too small for that, such as a mouse's
    largest_option_mm: Final = 10.0
    rim_smoothing: Final = 1.2  # the width of the average along a rim, over the least thickness
    slack: Final = 0.15  # of a voxel, by which the swept ball may fall short of a face without roughening it
    flush: Final = 0.003  # two surfaces closer than this are one, as two segments of one image give it
    linked: Final = 0.015  # parts of a defect that are closer share one grid
    smallest: Final = 0.012  # the edge of a cube: 27 mm³ on a femur
    rings_of_an_edge: Final = 4  # of vertices: how far segmenting rounds the edge of a break
    crumb: Final = 0.01  # of the largest piece's volume


class Marks:
    """Of what a user has marked on the patient."""

    touching: Final = 0.004  # of the extent
    smallest_piece: Final = 0.02  # of the largest piece's area
    most: Final = 0.9  # of the scan
    # A segment is a part of the scan's own solid if next to none of its surface lies outside that, and some inside.
    most_outside: Final = 0.05
    least_inside: Final = 0.1


class Defects:
    """Where nobody has marked anything, a difference must stand out. Lengths are shares of the extent.

    Set on the first five people of hip-vsd, skulls 002 to 004, one mandible and every third person's femur.
    """

    clear_sds: Final = 4.6  # averaged over the neighbouring vertices; healthy femora of other populations reach 4.5
    least_sd: Final = 0.0025  # 0.6 mm on a femur: spurs and hollows are rarer than Gaussian errors, but larger
    smallest_face: Final = 0.001  # of the area
    large_face: Final = 0.2  # of the area; so much is missing however unsure its shape
    evenness: Final = 0.9  # the mean of neighbouring normals: 0.99 on a skull's vault, 0.8 at a model's crumpled base
    minor: Final = 0.25  # of the largest defect's volume; a shallow one below this is taken for the patient's build
    farthest_bridge: Final = 0.3  # outside the pieces' hull, as a chin between two halves of a jaw
    most_other: Final = 0.25  # of a patch that is native after all: flat, hidden, or beside a defect
    growth: Final = 0.035  # 9 mm on a femur; spurs and the trochanters of other populations reach 7
    largest_growth: Final = 0.3  # of its piece's surface; more stands out only if the piece has moved
    growth_sds: Final = 6.0
    edge_sds: Final = 3.0  # a found defect reaches as far as it is so deep
    slope: Final = 0.0015  # 0.7 mm on a skull: what lies deeper beside a hole is its cut face
    farthest_spread: Final = 3  # rings of samples, in a round
    shared_error: Final = 0.4  # the share of each SD over a surface that is not native by which all of it errs alike
    band: Final = 0.05  # the bone around a defect, where the fitted points crowd


class Wear:
    """Of a socket. Set on the first five people of hip-vsd. Lengths are shares of the socket's radius."""

    typical: Final = 0.32  # 8 mm on a hip: the ball's travel, for the pattern that it leaves
    least: Final = 0.24  # the travel that is tested against none
    deepest: Final = 0.4  # deeper floors count as this
    noise: Final = 0.06  # keeps the test from dwelling on the fossa's outline
    odds: Final = 8.0  # of all 30 healthy hips three reach 7 to 9, and 8 mm of wear gives 9 or more
    odds_worth_a_note: Final = 4.5
    odds_of_the_healthy_side: Final = 20.0  # the user has offered it as sound, and 12 mm of wear gives more
    widening: Final = 1.2  # on the SDs over a worn socket, which else hold 0.85 to 0.89 of it
    least_share: Final = 0.04  # of a pattern's mean square; with less, the ball leaves through the opening
    bearing: Final = 0.35  # the share of the lining that is nearer to the centre than the radius
    spared: Final = 0.0  # the cosine to the travel, below which the lining is native
    most_unscanned: Final = 0.05  # of the lining; past the scan's end it would look worn through
    # Shares of the extent, and of its square.
    largest: Final = 0.12  # a skull's cavity is no socket
    margin: Final = 0.02
    lift: Final = 0.04  # what a normal weighs, when a floor is matched to the lining
