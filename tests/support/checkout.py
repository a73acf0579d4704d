"""Git repositories to install and to fetch from."""

import os
import shutil
import subprocess
from pathlib import Path

SOURCE = Path(os.path.abspath(__file__)).parents[2]


def commit_all(folder, tag):
    """Makes the folder a repository of one commit."""
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "--force", "."], ["commit", "-m", "All"], ["tag", tag]):
        subprocess.run([*git, *command], check=True, capture_output=True)


def repository_of_working_tree(folder):
    """Returns its URL. Its tag is "now"."""
    listing = ("git", "-C", SOURCE, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in subprocess.check_output(listing, text=True).splitlines():
        if (SOURCE / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, folder / name)
    commit_all(folder, "now")
    return folder.absolute().as_uri()
