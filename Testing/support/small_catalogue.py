"""A recipe of five synthetic femora, and a server for its files on the loopback interface."""

import hashlib
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.installed import home


@cache
def source():
    """The files by path, of which the last is a left bone, and the first bone."""
    bones, files = psm.synthetic_femora(5, np.random.default_rng(3), vertices=1500), {}
    with TemporaryDirectory() as folder:
        for name, bone in zip(("1R", "2R", "3R", "4R", "5L"), bones, strict=True):
            path = Path(folder, f"bone {name}.stl")
            psm.write_surface(path, bone.surface.transformed(psm.Rigid.mirror() if "L" in name else psm.Rigid()))
            files[f"scans/{path.name}"] = path.read_bytes()
    return files, bones[0]


def write_recipe(address, *, commercial=True):
    files, bone = source()
    marks = "\n".join(f'"{name}" = {position.tolist()}' for name, position in bone.landmarks.items())
    sums = "\n".join(f'"{path}" = [{len(own)}, "{hashlib.sha256(own).hexdigest()}"]' for path, own in files.items())
    head = bone.surface.vertices[bone.regions["head"]].mean(axis=0).tolist()
    path = home() / "recipes" / "small.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"""title = "Small femur"
people = "five synthetic people"
licence = "Test licence"
commercial_use = {str(commercial).lower()}
credit = "Made by <the tests>"
address = "{address}/set"
scans = [{{ files = "*R.stl", side = "right" }}, {{ files = "*L.stl", side = "left" }}]
vertices = 600
marked_scan = "bone 1R right"
[landmarks]
{marks}
[regions]
head.near = {{ line = [{head}], mm = 30 }}
knee.between = [[0, 0, -60], [0, 0, 50]]
shaft = {{ between = [[0, 0, -60], [0, 0, 300]], outside = "knee" }}
[measurements]
length = {{ formula = "distance(fovea, intercondylar notch)", meaning = "End to end." }}
"head radius" = "radius(head)"
[files]
{sums}
""",
        encoding="utf-8",
    )
    return path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        content = self.server.files.get(self.path.replace("%20", " ").removeprefix("/set/"))
        if content is None:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.resumes else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start : self.server.breaks_at])

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """The server has `address`, the `requests` so far, and `files`, `resumes` and `breaks_at` to change."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests, server.resumes, server.breaks_at = dict(source()[0]), [], True, None
        server.address = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
