"""PyTensor cannot be imported unless it can write under the home folder, which a server often forbids."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def provide() -> None:
    """Give it a private folder for this process, unless it has one or has been told of one."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    home = Path("~").expanduser()
    usual = home / ".pytensor"
    configured = "compiledir" in flags or "PYTENSORRC" in os.environ or os.access(home / ".pytensorrc", os.R_OK)
    if configured or os.access(usual, os.W_OK) or (os.access(home, os.W_OK) and not usual.exists()):
        return
    folder = tempfile.mkdtemp(prefix="bayesfda-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={folder}".lstrip(",")
