"""How often `psm compare` finds a difference in real bones where there is none, and where one of 1 mm was put.

python Testing/Benchmarks/comparing.py [chance] [lumps] [symmetric] [scans] [in_r]

The last needs Rscript with the package vegan.
"""

import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from common import bones, kept, print_table
from scipy.stats import binom

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.comparing.cohort import Cohort
from PosteriorShapeModelLib.comparing.comparison import comparison_of
from PosteriorShapeModelLib.comparing.design import design_for
from PosteriorShapeModelLib.comparing.difference_map import LEVEL
from PosteriorShapeModelLib.comparing.mirroring import with_mirror_images
from PosteriorShapeModelLib.comparing.surroundings import Surroundings
from support.data import DATA

DRAWS, SITES = 400, 40


def cohort_of(name, shapes=None):
    """People as the data set's own account has them."""
    data = bones(name)
    model = psm.train_model(data.shapes if shapes is None else shapes, data.template.triangles, calibrate=False)
    people = np.unique([data.person(index) for index in range(len(data))], return_inverse=True)[1]
    return replace(Cohort.of(model), people=people)


def run(cohort, permutations, by, **adjust):
    cohort = replace(cohort, columns={name: [*values.tolist()] for name, values in {"by": by, **adjust}.items()})
    return comparison_of(cohort, design_for(cohort, ["by", *adjust]), permutations)


def same_surroundings(cohort):
    """They depend on the mean alone, and making them anew for each draw would take most of the time."""
    maps, made = import_module("PosteriorShapeModelLib.comparing.difference_map"), Surroundings(cohort.mean)
    return patch.object(maps, "Surroundings", lambda _: made)


def halves(cohort, rng):
    return (rng.permutation(cohort.people.max() + 1) % 2.0)[cohort.people]


def one_side_each(cohort, rng):
    """1 for a random bone of each person."""
    chosen = [rng.choice(np.flatnonzero(cohort.people == person)) for person in np.unique(cohort.people)]
    return np.isin(np.arange(len(cohort.people)), chosen).astype(float)


def positives(results):
    """To go under POSITIVES."""
    shares = np.mean([(result.p <= LEVEL, result.map.significant.any()) for result in results], axis=0)
    return [f"{share:.1%}" for share in shares]


POSITIVES = ["tests positive", "maps positive"]


def chance():
    def following_size(cohort, rng):
        sizes = np.log(cohort.sizes)
        return {"by": (sizes - sizes.mean()) / sizes.std() + rng.standard_normal(len(sizes)), "size": sizes}

    cases = [
        ("femur-smir50", "two groups", lambda cohort, rng: {"by": halves(cohort, rng)}),
        ("femur-smir50", "a number that follows size, adjusted for size", following_size),
        ("femur-vsd", "two groups of people with both sides", lambda cohort, rng: {"by": halves(cohort, rng)}),
        ("leg-imperial", "one side against the other", lambda cohort, rng: {"by": one_side_each(cohort, rng)}),
    ]
    rows = []
    for seed, (name, title, draw) in enumerate(cases):
        cohort, rng = cohort_of(name), np.random.default_rng(seed)
        with same_surroundings(cohort):
            rows.append([name, title, *positives(run(cohort, 99, **draw(cohort, rng)) for _ in range(DRAWS))])
    cohort, rng = cohort_of("femur-vsd"), np.random.default_rng(2)
    apart = replace(cohort, people=np.arange(len(cohort.people)))
    with same_surroundings(cohort):
        wrong = positives(run(apart, 99, halves(cohort, rng)) for _ in range(DRAWS // 8))
    print_table(["set", "random labels", *POSITIVES], [*rows, ["femur-vsd", "each side taken for a person", *wrong]])
    print("Chance allows {:.1%} to {:.1%}.\n".format(*np.array(binom.interval(0.95, DRAWS, LEVEL)) / DRAWS))


def lump(surface, vertex, radius):
    """The height at each vertex: 1 mm on top, half of that at `radius`, and nothing through the bone."""
    distances = np.linalg.norm(surface.vertices - surface.vertices[vertex], axis=1)
    facing = np.clip(1 + 2 * surface.normals @ surface.normals[vertex], 0, 1)
    return 0.5 ** ((distances / radius) ** 4) * facing


def judged(result, heights):
    """Whether the lump was found, whether by the overall map alone, and the area marked on it and elsewhere."""
    found, areas, on_lump = result.map, result.mean.vertex_areas, heights > 0.1
    right = found.significant & on_lump & (found.significant_difference > 0)
    overall = (found.overall.p[on_lump] <= LEVEL).any()
    return right.any(), overall, areas @ right, areas @ (found.significant & ~right)


def lumps(cases=None):
    rows = []
    for name, radius, draw in cases or [
        ("femur-smir50", 10, halves),
        ("femur-smir50", 20, halves),
        ("hippocampus-msd", 4, halves),
        ("femur-vsd", 10, one_side_each),
    ]:
        cohort, rng, outcomes = cohort_of(name), np.random.default_rng(0), []
        with same_surroundings(cohort):
            for vertex in rng.choice(len(cohort.mean.vertices), SITES):
                heights, labels = lump(cohort.mean, vertex, radius), draw(cohort, rng)
                shapes = cohort.shapes.copy()
                for index in np.flatnonzero(labels):
                    shapes[index] += heights[:, None] * cohort.mean.with_vertices(shapes[index]).normals
                shapes = psm.align_shapes(shapes, weights=cohort.mean.vertex_areas)
                outcomes.append(judged(run(replace(cohort, shapes=shapes), 499, labels), heights))
        found, overall, right, wrong = np.sum(outcomes, axis=0)
        design = "two groups" if draw is halves else "one side"
        shares = found / SITES, overall / SITES, right / (right + wrong)
        rows.append([name, cohort.people.max() + 1, design, radius, *(f"{share:.0%}" for share in shares)])
    print_table(["set", "people", "lump on", "radius, mm", "found", "by the overall map", "marks on the lump"], rows)


def refitted(data, scans):
    """As `psm build` fits scans to a template."""
    found = psm.find_correspondence(scans, reference=data.template, vertices=len(data.template.vertices), workers=1)
    assert len(found.names) == len(scans)
    return found.shapes


def symmetric():
    """A vertebra and its mirror image are each fitted to one template, and a coin chooses between them."""
    data, rng = bones("vertebra-verse"), np.random.default_rng(0)
    scans = [data.scan(index) for index in range(len(data))]
    images = kept(
        "vertebra-verse/mirror-images", lambda: refitted(data, [s.transformed(psm.Rigid.mirror()) for s in scans])
    )
    both, results = psm.align_shapes(np.concatenate([data.shapes, images])), []
    cohort = cohort_of("vertebra-verse")
    with same_surroundings(replace(cohort, mean=cohort.mean.with_vertices(both.mean(axis=0)))):
        for _ in range(DRAWS // 4):
            shapes = both[np.arange(len(data)) + len(data) * rng.integers(2, size=len(data))]
            sides = with_mirror_images(replace(cohort, shapes=shapes, mean=cohort.mean.with_vertices(shapes.mean(0))))
            results.append(comparison_of(sides, design_for(sides, ["side"]), 199))
    print_table(
        ["set", "draws", *POSITIVES], [["vertebra-verse, mirrored at random", len(results), *positives(results)]]
    )


def scans():
    """Lumps are put on the raw scans of half the femora, which are then fitted anew."""
    data, cohort, rng = bones("femur-smir50"), cohort_of("femur-smir50"), np.random.default_rng(0)
    labels = halves(cohort, rng)
    along = np.argsort(cohort.mean.vertices @ np.linalg.svd(cohort.mean.vertices - cohort.mean.centroid, False)[2][0])
    sites = along[(np.linspace(0.1, 0.9, 5) * len(along)).astype(int)]

    def lumpy(index):
        scan = data.scan(index)
        tops = scan.closest(data.shapes[index, sites]).places.nearest_vertices
        return scan.displaced(sum(lump(scan, top, 10) for top in tops)[:, None] * scan.normals)

    shapes = data.shapes.copy()
    shapes[labels == 1] = kept("femur-smir50/lumpy", lambda: refitted(data, [*map(lumpy, np.flatnonzero(labels))]))
    result = run(cohort_of("femur-smir50", shapes), 4999, labels)
    heights = [lump(result.mean, site, 10) for site in sites]
    rows = [
        [site, f"{result.map.p[own > 0.5].min():.4f}", f"{result.map.local.difference[own > 0.9].mean():.2f}"]
        for site, own in zip(sites, heights, strict=True)
    ]
    print_table(["vertex", "least corrected p", "local difference on top, mm"], rows)
    print("Marked on the lumps: {2:.0f} mm², elsewhere: {3:.0f} mm²\n".format(*judged(result, sum(heights))))


IN_R = """
shapes <- as.matrix(read.table("shapes.txt")); along <- as.matrix(read.table("along.txt")); t <- read.table("table.txt")
pairs <- as.matrix(read.table("pairs.txt")); person <- gl(nrow(pairs) / 2, 2); side <- gl(2, 1, nrow(pairs))
set.seed(1)
whole <- vegan::adonis2(dist(shapes) ~ V1 + V2, t, permutations = 9999, by = "margin")
within <- permute::how(nperm = 9999, blocks = person)
sides <- vegan::adonis2(dist(pairs) ~ person + side, permutations = within, by = "terms")
each <- sapply(summary(lm(along ~ V1 + V2, t)), function(fit) fit$coefficients["V1", c(1, 3)])
columns <- c("SumOfSqs", "F", "Pr(>F)")
cat(format(c(t(whole[1:2, c("R2", columns[-1])]), t(sides[2, columns]), sides$SumOfSqs[c(1, 3)], each), digits = 12))
"""


def in_r():
    """Sex and age in femur-vsd, and the sides of leg-imperial, by vegan's adonis2 and R's lm."""
    cohort, table = cohort_of("femur-vsd"), psm.read_table(DATA / "femur-vsd" / "subjects.csv")
    rows = [table.row_for(name.replace("z024", "z013")) for name in bones("femur-vsd").names]
    male, age = np.array([(row["sex"] == "M", row["age_years"]) for row in rows]).T
    result = run(cohort, 9999, male, age=age)
    people = [cohort.people == person for person in np.unique(cohort.people)]
    shapes = np.array([cohort.shapes[own].mean(axis=0) for own in people])
    legs = bones("leg-imperial")
    model = psm.train_model(legs.shapes, legs.template.triangles, calibrate=False)
    sides = psm.compare(
        model,
        "side",
        columns={"side": [name[3] for name in legs.names]},
        people=[n[:3] for n in legs.names],
        permutations=9999,
    )
    arrays = {
        "shapes": shapes.reshape(len(shapes), -1),
        "along": np.einsum("snd,nd->sn", shapes, result.mean.normals),
        "table": [(male[own][0], age[own][0]) for own in people],
        "pairs": model.training_shapes.reshape(len(legs), -1),
    }
    with TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.savetxt(Path(folder, f"{name}.txt"), array)
        printed = subprocess.run(["Rscript", "-"], input=IN_R, cwd=folder, capture_output=True, text=True, check=True)
    theirs, squares = np.array(printed.stdout.split(), dtype=float), sides.asymmetry.squares
    ours = {
        f"{name}: {key}": getattr(test, key)
        for name, test in zip(("sex", "age"), result.tests, strict=True)
        for key in ("r_squared", "f", "p")
    }
    ours |= {f"side: {key}": getattr(sides.tests[0], key) for key in ("squares", "f", "p")}
    ours |= {f"{effect}: squares": squares[effect][0] for effect in ("person", "person × side")}
    print_table(["", "psm", "R"], [[name, f"{ours[name]:.6g}", f"{theirs[at]:.6g}"] for at, name in enumerate(ours)])
    slopes, t = theirs[len(ours) :].reshape(-1, 2).T
    gaps = np.abs(result.map.overall.difference - slopes).max(), np.abs(result.map.overall.f - t**2).max()
    print("Over all vertices, the difference is within {:.1g} mm of lm's, and F within {:.1g} of its t².".format(*gaps))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("chance", "lumps", "symmetric", "scans", "in_r"):
        globals()[part]()
