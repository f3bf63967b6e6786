"""Pieces joined by their fracture faces, the best seam first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from ..geometry.rigid import Rigid, motion_at
from ..thresholds import Faces
from .contact import DAMPING, FEWEST_PAIRS, Contact
from .face_search import propose_matches
from .faces import FractureFaces
from .pieces import Piece
from .seams import Grade, Seam

Body = Mapping[int, Rigid]
"""Pieces that are joined: by number, the motion from where each was found to the frame of the first."""

_EVERY = 8  # of the samples, when looking for those inside another piece
_TIGHTENING = (0.6, 0.4, 0.3)

# In spacings of the samples.
_COVERED = 1.5
_SUNKEN = 1.0
_IN_SIGHT = 14.0
_GAPING = 2.0


@dataclass(frozen=True, eq=False)
class Joint:
    """What made one body of two: a seam for each two of their pieces that touch.

    whole: all that touches, as it was judged when they were joined.
    """

    whole: Seam
    seams: tuple[Seam, ...]

    @classmethod
    def of(cls, seam: Seam) -> Joint:
        return cls(seam, (seam,))


def bodies_of(count: int, joints: Iterable[Joint]) -> list[Body]:
    """In the order of their first pieces."""
    bodies: list[dict[int, Rigid]] = [{number: Rigid()} for number in range(count)]
    for seam in (seam for joint in joints for seam in joint.seams):
        fixed, moving = (next(body for body in bodies if number in body) for number in seam.pair)
        if fixed is not moving:
            motion = fixed[seam.fixed] @ seam.motion @ moving[seam.moving].inverse
            fixed |= {number: motion @ own for number, own in moving.items()}
            bodies.remove(moving)
    bodies.sort(key=min)
    return [{number: body[min(body)].inverse @ body[number] for number in sorted(body)} for body in bodies]


def body_with(number: int, bodies: Iterable[Body]) -> Body:
    return next(body for body in bodies if number in body)


class Assembler:
    """Finds seams between bodies, and remembers its searches."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces, self._faces = list(pieces), [FractureFaces.of(piece) for piece in pieces]
        self._free: dict[_Key, FractureFaces] = {}
        self._found: dict[tuple[_Key, _Key, bool], list[Seam]] = {}

    def renew(self, number: int, piece: Piece) -> None:
        """Its samples were judged again. Searches are forgotten if that changed its faces much."""
        before, self.pieces[number] = self.pieces[number].face, piece
        if (before != piece.face).sum() > Faces.changed * max(before.sum(), piece.face.sum()):
            self._faces[number] = FractureFaces.of(piece)
            self._free = {key: faces for key, faces in self._free.items() if number not in dict(key)}
            self._found = {key: seams for key, seams in self._found.items() if number not in dict(key[0] + key[1])}

    def assembled(self, joints: Sequence[Joint]) -> Sequence[Joint]:
        """The joints, and as many more as there are tight seams."""
        while True:
            bodies = bodies_of(len(self.pieces), joints)
            best = [found[0] for pair in combinations(bodies, 2) if (found := self.searched(*pair))]
            if not (tight := [seam for seam in best if seam.grade == Grade.TIGHT]):
                return joints
            joints = self.joined(joints, max(tight, key=lambda seam: seam.score))

    def searched(self, first: Body, second: Body, *, coarsely: bool = False) -> list[Seam]:
        """The ways in which two bodies fit together, loosely or better; the best first."""
        if (key := (_key(first), _key(second), coarsely)) not in self._found:
            fixed, moving = sorted((first, second), key=lambda body: -len(self.free_faces(body)))
            faces = self._faces_of(fixed, moving, coarsely)
            motions = propose_matches(*faces) if len(faces[1]) >= FEWEST_PAIRS else []
            self._found[key] = self.settled(fixed, moving, motions, coarsely=coarsely)
        return self._found[key]

    def settled(self, fixed: Body, moving: Body, motions: Iterable[Rigid], *, coarsely: bool = False) -> list[Seam]:
        """As `searched`, but from these motions of the moving body."""
        faces = self._faces_of(fixed, moving, coarsely)
        contacts = filter(None, (Contact.settled(*faces, motion) for motion in motions))
        seams = [self._seam(fixed, moving, each, coarsely) for each in contacts if Seam.of(0, 0, each, coarsely).grade]
        return sorted((seam for seam in seams if seam.grade), key=lambda seam: -seam.score)

    def _faces_of(self, fixed: Body, moving: Body, coarsely: bool) -> tuple[FractureFaces, FractureFaces]:
        theirs, ours = self.free_faces(fixed), self.free_faces(moving)
        return (theirs.coarse, ours.coarse) if coarsely else (theirs, ours)

    def _seam(self, fixed: Body, moving: Body, contact: Contact, coarsely: bool) -> Seam:
        """It is put down to the piece of each body that is nearest to it."""
        moved = {number: contact.motion @ own for number, own in moving.items()}

        def nearest(body: Body) -> int:
            def touching(number: int) -> int:
                points = body[number].inverse(contact.gaps.points)
                return len(self.pieces[number].samples.nearest(points, _COVERED * contact.spacing)[0])

            return max(body, key=touching)

        theirs, ours = self._faces_of(fixed, moving, coarsely)
        apart = theirs.samples.facing(ours.samples.moved(contact.motion), _IN_SIGHT * contact.spacing)[1]
        gaping = float(np.sum(apart > _GAPING * contact.spacing)) / max(len(apart), 1)
        seam = Seam.of(0, 0, contact, coarsely, self._sunken(fixed, moved, contact.spacing), gaping)
        first, second = nearest(fixed), nearest(moved)
        return seam.between(first, second, fixed[first], moving[second])

    def _sunken(self, first: Body, second: Body, spacing: float) -> float:
        """How many samples of that spacing lie inside the other body. Both are in one frame."""
        area = 0.0
        for ours, theirs in product(first, second):
            piece, motion = self.pieces[ours], first[ours].inverse @ second[theirs]
            depths = piece.depths_of(motion(self.pieces[theirs].samples.points[::_EVERY]))
            area += _EVERY * piece.spacing**2 * float(np.sum(depths > _SUNKEN * spacing))
        return area / spacing**2

    def free_faces(self, body: Body) -> FractureFaces:
        """Those that no other piece of the body covers."""
        if (key := _key(body)) not in self._free:
            parts = []
            for number, motion in body.items():
                faces = self._faces[number].moved(motion)
                free = np.ones(len(faces), dtype=bool)
                for other in set(body) - {number}:
                    points = body[other].inverse(faces.samples.points)
                    free[self.pieces[other].samples.nearest(points, _COVERED * faces.spacing)[0]] = False
                parts.append(faces.only(faces.samples.in_large_patches(free, faces.spacing)))
            self._free[key] = FractureFaces.join(parts)
        return self._free[key]

    def joined(self, joints: Sequence[Joint], seam: Seam) -> Sequence[Joint]:
        """With one more joint. If it closes a ring of pieces, all seams of the body settle together."""
        first, second = (body_with(number, bodies_of(len(self.pieces), joints)) for number in seam.pair)
        plain = [*joints, Joint.of(seam)]
        body = body_with(seam.fixed, bodies_of(len(self.pieces), plain))
        if len(body) == 2 or seam.is_coarse:
            return plain
        new = [pair for pair in product(first, second) if pair != seam.pair and self._seam_within(body, *pair)]
        if not new:
            return plain
        seams = [each for joint in plain for each in joint.seams if each.fixed in body]
        by_hand = {number for each in seams if each.grade == Grade.BY_HAND for number in each.pair}
        body = self._tightened(body, [*(each.pair for each in seams), *new], by_hand or {min(body)})

        def refreshed(old: Seam) -> Seam:
            if old.fixed not in body or old.grade == Grade.BY_HAND:
                return old
            motion = body[old.fixed].inverse @ body[old.moving]
            return (None if old.is_coarse else self._seam_within(body, *old.pair)) or replace(old, motion=motion)

        more = filter(None, (self._seam_within(body, *pair) for pair in new))
        joints = [replace(joint, seams=tuple(map(refreshed, joint.seams))) for joint in joints]
        return [*joints, Joint(seam, (refreshed(seam), *more))]

    def _contact_within(self, body: Body, fixed: int, moving: int) -> Contact | None:
        return Contact.settled(self._faces[fixed], self._faces[moving], body[fixed].inverse @ body[moving], ())

    def _seam_within(self, body: Body, fixed: int, moving: int) -> Seam | None:
        """Of two pieces as they lie, if they touch in more than an edge."""
        contact = self._contact_within(body, fixed, moving)
        seam = contact and Seam.of(fixed, moving, contact)
        return seam if seam and seam.score > Faces.least_score_in_a_ring else None

    def _tightened(self, body: Body, pairs: Sequence[tuple[int, int]], held: set[int]) -> Body:
        """Gauss–Newton steps on all the contacts at once. Each piece turns about its own middle."""
        loose = [number for number in body if number not in held]
        for tolerance in _TIGHTENING:
            middles = {number: body[number](self.pieces[number].surface.centroid) for number in loose}
            information, pull = np.kron(np.eye(len(loose)), DAMPING), np.zeros(6 * len(loose))
            for fixed, moving in pairs:
                if contact := self._contact_within(body, fixed, moving):
                    rows, pivot = np.zeros((6, len(loose), 6)), body[fixed](contact.pivot)
                    for number, sign in ((moving, 1), (fixed, -1)):
                        if number in middles:
                            rows[:, loose.index(number)] = sign * motion_at(pivot - middles[number])
                    rows = np.kron(np.eye(2), body[fixed].rotation.T) @ rows.reshape(6, -1)
                    own_information, own_pull = contact.normal_equations(tolerance)
                    information, pull = information + rows.T @ own_information @ rows, pull + rows.T @ own_pull
            steps = zip(loose, np.linalg.solve(information, pull).reshape(-1, 6), strict=True)
            body = {**body, **{n: Rigid.about(middles[n], step[3:], step[:3]) @ body[n] for n, step in steps}}
        return body


_Key = tuple[tuple[int, bytes], ...]


def _key(body: Body) -> _Key:
    return tuple((number, (motion.matrix.round(6) + 0.0).tobytes()) for number, motion in body.items())
