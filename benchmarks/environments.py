"""Install each peer in an environment of its own, once."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.paths import ENVIRONMENTS, ROOT, UnavailableError
from benchmarks.timer import Command


@dataclass(frozen=True)
class Peer:
    """A library to time. Its script is peers/with_KEY.py, or .R if it comes from conda-forge."""

    name: str
    key: str
    packages: tuple[str, ...]
    python: str | None = None  # the version it needs, if ours may not do
    r: bool = False
    compiles: bool = False  # on its first run, for later ones


XLOGIT = Peer("xlogit", "xlogit", ("xlogit", "pandas"))
LARCH = Peer("larch", "larch", ("larch",), compiles=True)
BIOGEME = Peer("Biogeme", "biogeme", ("biogeme",), python="3.12", compiles=True)
MLOGIT = Peer("mlogit", "mlogit", ("r-mlogit", "r-jsonlite"), r=True)
BAYESM = Peer("bayesm", "bayesm", ("r-bayesm",), r=True)
TORCHDCM = Peer("TorchDCM", "torchdcm", ("torchdcm", "torch==2.13.0"))
LCL = Peer("lcl-choice", "lcl", ("lcl-choice", "pandas"))
SKLEARN = Peer("scikit-learn", "sklearn", ("scikit-learn", "pandas"))
LIGHTGBM = Peer("LightGBM", "lightgbm", ("lightgbm",))
JAX = Peer("JAX", "jax", ("jax", "scipy", "threadpoolctl", "pandas"))
TORCH = Peer("PyTorch", "torch", ("torch==2.13.0", "pandas"))


@cache
def peer_command(peer: Peer) -> Command:
    """The command that runs a peer's script, installing the peer if that is still to do."""
    folder = ENVIRONMENTS / peer.key
    stamp, packages = folder / "installed", " ".join(peer.packages)
    if not stamp.exists() or stamp.read_text() != packages:
        print(f"installing {peer.name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        (_install_r if peer.r else _install_python)(peer, folder)
        stamp.write_text(packages)
    if peer.r:
        return [folder / "bin/Rscript", ROOT / f"benchmarks/peers/with_{peer.key}.R"]
    return [folder / "bin/python", "-m", f"benchmarks.peers.with_{peer.key}"]


def last_line(text: str) -> str:
    """The line of a failed command's output that most likely gives the reason."""
    lines = text.strip().removesuffix("Execution halted").strip().splitlines()
    return lines[-1].strip()[:160] if lines else "no message"


def _install_python(peer: Peer, folder: Path) -> None:
    _call([_find_python(peer.python) if peer.python else sys.executable, "-m", "venv", folder])
    _call([folder / "bin/python", "-m", "pip", "install", "--quiet", *peer.packages])


def _install_r(peer: Peer, folder: Path) -> None:
    if not shutil.which("micromamba"):
        raise UnavailableError("micromamba is not on PATH")
    _call(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *peer.packages])


def _find_python(version: str) -> str:
    """The Python that NNLOGIT_PYTHON312 (say) names, or else the one on PATH."""
    variable = f"NNLOGIT_PYTHON{version.replace('.', '')}"
    python = shutil.which(os.environ.get(variable, f"python{version}"))
    if python:
        # A pyenv shim answers only for the selected version; other Pythons ignore the variable.
        found = subprocess.run(
            [python, "-c", "import sys; print(sys.executable)"],
            env={**os.environ, "PYENV_VERSION": version},
            capture_output=True,
            text=True,
            check=False,
        )
        if found.returncode == 0:
            return found.stdout.strip()
    raise UnavailableError(f"needs Python {version}: put it on PATH or name it in {variable}")


def _call(command: Command) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UnavailableError(f"not installed: {last_line(done.stderr)}")
