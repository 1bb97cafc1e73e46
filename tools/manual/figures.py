"""Run the manual's examples, and renew the output and the pictures that it shows.

    python -m tools.manual.figures

Everything is simulated. The picture of a report needs Chromium.
"""

import io
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

import neutronid
from neutronid.formats.stored.detector import read_detector
from neutronid.report.figures.style import BLUE, GREY, VERMILION
from tools.manual.examples import DOCS, HOW_TOS, ROOT, TUTORIAL, run, with_fresh_output

_WIDTH_PIXELS = 620


def save(image, name, width=_WIDTH_PIXELS):
    """Store a picture, narrowed and in few colours, so that its file is small."""
    with Image.open(image) as whole:
        small = whole.convert("RGB")
    small.thumbnail((width, 10 * width), Image.Resampling.LANCZOS)
    small = small.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)
    small.save(DOCS / "figures" / f"{name}.png", optimize=True)


def draw(name, plot, size_in=(5.2, 3.7)):
    """Store what a function draws on the axes that it is given."""
    with rc_context({"axes.spines.top": False, "axes.spines.right": False}):
        figure, image = Figure(size_in, layout="constrained"), io.BytesIO()
        plot(figure.subplots())
        figure.savefig(image, dpi=240)
    save(image, name)


def pulse(ax):
    """Draw a gamma's pulse and a neutron's from the tutorial's run, with its gates."""
    records = neutronid.read_waveforms("unknown")
    events = pq.read_table("reduced/events.parquet").to_pydict()
    gates = read_detector(Path("reduced/detector.toml")).channels[0].gates
    light, chance = (np.array(events[name], float) for name in ("light_mevee", "p_neutron"))
    for name, colour, is_neutron in ("Gamma", BLUE, False), ("Neutron", VERMILION, True):
        rows = np.flatnonzero((abs(light - 1) < 0.1) & (abs(chance - is_neutron) < 0.01))
        time_ns = np.arange(-20, gates.end_ns + 30, 1.0)
        sample_ns = records.sample_ns * np.arange(records.samples.shape[1])
        pulses = [
            np.interp(time_ns, sample_ns - events["edge_time_ns"][row], each[:50].mean() - each)
            for row, each in zip(rows, records.samples[rows], strict=True)
        ]
        ax.plot(time_ns, np.mean(pulses, axis=0), color=colour, label=name)
    spans = {
        "Total gate": (gates.start_ns, gates.end_ns, 3500),
        "Tail gate": (gates.tail_start_ns, gates.tail_end_ns or gates.end_ns, 1100),
    }
    for name, (start, end, height) in spans.items():
        ax.axvspan(start, end, color=GREY, alpha=0.1, linewidth=0)
        ax.annotate("", (start, height), (end, height), arrowprops={"arrowstyle": "<->"})
        ax.text((start + end) / 2, 1.15 * height, name, ha="center")
    ax.set(xlabel="Time after the leading edge (ns)", ylabel="Height (ADC units)")
    ax.set(yscale="log", ylim=(0.3, 8000))
    ax.legend(frameon=False, loc="center right")


def array(ax):
    """Draw the twelve bars of ``examples/twelve-bars.toml`` as seen along their length."""
    cells = read_detector(ROOT / "examples" / "twelve-bars.toml").cells
    for number, cell in enumerate(cells):
        (x, _, z), side = cell.position_cm, cell.size_mm[0] / 10
        ax.bar(z, side, side, x - side / 2, color=BLUE, alpha=0.25)
        ax.text(z, x, number, ha="center", va="center", color=GREY)
    first, second = ((cells[k].position_cm[2], cells[k].position_cm[0]) for k in (1, 6))
    for start, end in ((-4.8, first[1]), first), (first, second):
        arrow = {"arrowstyle": "->", "color": VERMILION, "shrinkA": 6, "shrinkB": 6}
        ax.annotate("", end, start, arrowprops=arrow)
    ax.text(-4.6, first[1] + 0.15, "From the source", color=VERMILION)
    ax.set(xlabel="z (cm)", ylabel="x (cm)", xlim=(-5, 3), ylim=(-3, 3), aspect="equal")


def report():
    """Store the top of the demo's report, down to its first figure's caption."""
    run("neutronid demo -o demo")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 1000})
        page.goto(Path("demo/report.html").resolve().as_uri())
        caption = page.locator("figure").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1100, "height": caption["y"] + caption["height"] + 10}
        save(io.BytesIO(page.screenshot(clip=clip, full_page=True)), "report", 1100)


def pictures():
    """Draw every picture, from what the examples have left in the current folder."""
    given = {"calibration": {"Na-22": "na22"}, "scintillator": "EJ-309", "figures": "png"}
    neutronid.identify("unknown", output="plain", **given)
    neutronid.identify("drum", output="shielded", **given)
    neutronid.identify("bars-run", detector="bars.toml", output="bars", figures="png")
    for name, path in {
        "fit": "plain/report_fit",
        "psd-map": "plain/report_psd_map",
        "compton-edge": "plain/report_edge_fit",
        "fluence": "plain/report_fluence",
        "gamma-lines": "shielded/report_gamma",
        "directions": "bars/report_directions",
    }.items():
        save(f"{path}.png", name)
    bank = neutronid.bank_build("EJ-309", source=["Cf-252", "Am-Be", "alpha-O", "D-D", "D-T"])
    draw("templates", bank.plot)
    draw("pulse", pulse)
    draw("array", array, (5.2, 3.4))
    report()


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for page in (TUTORIAL, *HOW_TOS):
            print(page.relative_to(ROOT), flush=True)
            page.write_text(with_fresh_output(page), encoding="utf-8")
        pictures()


if __name__ == "__main__":
    main()
