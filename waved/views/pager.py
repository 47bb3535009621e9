"""The command line that pages a file. The daemon runs it in a pane, and `wavectl` in its own."""

import os
import shutil
from collections.abc import Mapping

# A pager that ends by itself, as `cat` does, would take its pane away before anyone had read it.
_HOLD = "; printf '\\n[Enter closes]'; read -r _"


def pager_command(path: str, env: Mapping[str, str], *, own_pane: bool) -> list[str]:
    """`$PAGER` is shell text, as for man and git; `path` never is."""
    pager = env.get("PAGER", "").strip()
    pager = pager or ("less" if shutil.which("less", path=env.get("PATH")) else "more")
    if os.path.isdir(path):
        script = f'ls -lA "$1" | {pager}{_HOLD * own_pane}'
    elif os.path.basename(pager.split()[0]) == "less":
        # Colours, no question about binary files, and no quitting because the file is short.
        script = f'exec {pager} -Rf {"-+F -+E -+e " * own_pane}"$1"'
    else:
        script = f'{pager} "$1"{_HOLD * own_pane}'
    return ["/bin/sh", "-c", script, "pager", path]
