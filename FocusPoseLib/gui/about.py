"""What the module says about itself, in its help and in the extension's archive."""

from html import escape

from FocusPoseLib.resources import RESOURCES

CATEGORY = "Cardiac"
CONTRIBUTORS = "The FocusPose contributors"
SLICER_MODULES = ["Markups", "Models", "Plots", "Segmentations", "Sequences", "Tables", "Texts", "Volumes"]
ICON = RESOURCES / "Icons" / "FocusPose.png"

HELP = (
    "FocusPose places the 2D views of a focused cardiac ultrasound exam in 3D, and measures the beating heart. "
    "Open an exam or the sample, press Apply, and drag any line that is wrong.",
    "For research use only. It is not a medical device, and must not be used for diagnosis or treatment.",
)
CREDITS = (
    "Poses follow J. Freitas, J. C. Fonseca and S. Queirós, "
    '"Automatic Multi-View Pose Estimation in Focused Cardiac Ultrasound". '
    "Calipers follow M. Sofka, F. Milletari, J. Jia and A. Rothberg, "
    '"Fully convolutional regression network for accurate detection of measurement points".',
    "The models learned from CAMUS (Leclerc et al., IEEE TMI 2019, doi:10.1109/TMI.2019.2900516), ACDC (Bernard et "
    "al., IEEE TMI 2018, doi:10.1109/TMI.2018.2837502) and clips by James Rippey (Life in the Fast Lane), all "
    "CC BY-NC-SA 4.0, and from the hearts of Rodero et al. (PLoS Comput Biol 2021, doi:10.5281/zenodo.4590294), the "
    "Toronto Heart Atlas (APIL, Toronto General Hospital) and Strocchi et al. "
    "(PLoS ONE 2020, doi:10.5281/zenodo.3890034), all CC BY 4.0. The model card has the full list.",
    "The weights are under CC BY-NC-SA 4.0, for non-commercial use only. The code is under Apache-2.0.",
)


def _html(paragraphs: tuple[str, ...]) -> str:
    return "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)


def helpHtml() -> str:
    return _html(HELP)


def creditsHtml() -> str:
    return _html(CREDITS)
