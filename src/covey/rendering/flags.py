"""How the command line spells an option. The CLI and the workbench's code export share it."""

RENAMED_FLAGS = {"sample_weight": "--weights"}


def format_flag(name: str) -> str:
    """The flag for the keyword argument `name`."""
    return RENAMED_FLAGS.get(name) or "--" + name.replace("_", "-")
