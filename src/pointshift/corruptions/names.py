"""The corruptions' names, in the order of the papers' columns."""

NAMES = (
    "uniform",
    "gaussian",
    "background",
    "impulse",
    "upsampling",
    "distortion_rbf",
    "distortion_rbf_inv",
    "density",
    "density_inc",
    "shear",
    "rotation",
    "cutout",
    "distortion",
    "occlusion",
    "lidar",
)
SCANS = ("occlusion", "lidar")
PAIRS = ("pairs_1", "pairs_2", "pairs_3")
CLEAN = "clean"
SEVERITIES = (1, 2, 3, 4, 5)


def set_name(corruption: str, severity: int) -> str:
    """The name of a set within a file."""
    return CLEAN if corruption == CLEAN else f"{corruption}-{severity}"


NO_RAY_CASTER = (
    "occlusion and lidar need embreex, which has no build for Linux on ARM. Run `snakemake --until "
    "corrupt illustrate` on an x86 machine and copy store/ here, or choose other corruptions."
)
