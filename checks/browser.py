"""Open reports in headless Chromium at laptop and phone widths, and measure them. Only local files are used.

Usage: python checks/browser.py [FOLDER], where the reports and their screenshots are then kept.
"""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import modelsel as ms

WIDTHS = {"laptop": 1280, "phone": 375}
NAMES = ["<img src=x>", "$a$", "[b]", "a_%", "=1+1", "</svg><script>document.title='run'</script>", "体重"]
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

# Chromium's window cannot be as narrow as a phone, but a frame in it can.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><body style="margin:0"><script>
function measure(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
  const labels = all("svg text");
  frame.height = page.documentElement.scrollHeight;
  document.getElementById("found").textContent = JSON.stringify({
    height: page.documentElement.scrollHeight,
    width: page.documentElement.scrollWidth,
    figures: all("figure").map(figure => figure.querySelector("svg")?.getBoundingClientRect().height ?? 0),
    smallest: Math.min(...labels.map(text => parseFloat(getComputedStyle(text).fontSize) * scale(text))),
    cut: labels.filter(text => outside(text.getBoundingClientRect(), text.closest("svg").getBoundingClientRect()))
      .map(text => text.textContent),
    foreign: all("img, script, link, iframe, object").length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").map(entry => entry.name),
    cells: all("td").map(cell => cell.textContent),
    labels: labels.map(text => text.textContent),
  });
}
const scale = text => Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
</script>
<iframe style="border:0" width="%d" onload="measure(this)" srcdoc="%s"></iframe><pre id="found" hidden></pre>"""


def results():
    births, random = ms.example("birthwt"), np.random.default_rng(0)
    wide = pd.DataFrame(random.normal(size=(300, 60))).add_prefix("covariate_")
    wide["y"] = wide.iloc[:, :20] @ random.normal(0, 0.25, 20) + random.normal(size=300)
    odd = births.rename(columns=dict(zip(births.columns.drop("low"), NAMES, strict=False)))
    scenarios = [ms.Scenario(n=n, effect_size=size / 10) for n in range(50, 250, 20) for size in range(1, 11)]
    return {
        "advice": ms.advise("low ~ .", births.assign(lwt=births["lwt"].mask(births.index < 3)), replicates=200),
        "three": ms.average("low ~ lwt + race + ht", births, by="aicc"),
        "sixty": ms.average("y ~ .", wide, precision=0.03),
        "lasso": ms.select("y ~ .", wide, method="lasso-1se"),
        "names": ms.average("low ~ .", odd),
        "report": ms.report("Surv(time, status == 2) ~ .", ms.example("pbc")),
        "study": ms.study(scenarios, replicates=10),
    }


def chromium(page, *options):
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        sys.exit("This check needs Chromium: on the PATH, or named by CHROMIUM.")
    root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, *FLAGS, *root, f"--user-data-dir={profile}", *options, page.as_uri()]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout


def faults(found, width, names):
    checks = {
        f"the page is {found['width']} pixels wide": found["width"] > width,
        "a figure is missing": min(found["figures"], default=0) < 50,
        f"a figure has type of {found['smallest']:.1f} pixels": found["smallest"] < 7,
        f"labels are cut off: {found['cut']}": found["cut"],
        f"it fetched {found['fetched']}": found["fetched"],
        "text became an element": found["foreign"],
    }
    lost = [name for name in names if not any(cell.startswith(name) for cell in found["cells"])]
    lost += [name for name in names if not any(label.startswith(name[:12]) for label in found["labels"])]
    return [fault for fault, present in checks.items() if present] + [f"{name} is not text" for name in lost]


def check(folder, screenshots):
    failed = False
    for name, result in results().items():
        result.report(report := folder / f"{name}.html")
        for device, width in WIDTHS.items():
            frame = folder / "frame.html"
            frame.write_text(FRAME % (width, html.escape(report.read_text(encoding="utf-8"))), encoding="utf-8")
            dump = chromium(frame, "--dump-dom")
            found = json.loads(html.unescape(re.search(r'<pre id="found" hidden="">(.+?)</pre>', dump)[1]))
            if screenshots:
                size = f"--window-size={width},{min(found['height'] + 150, 12_000)}"
                chromium(frame, size, f"--screenshot={folder / f'{name}-{device}.png'}")
            problems = faults(found, width, NAMES * (name == "names"))
            print(f"{name}, {device}: {'; '.join(problems) or 'good'}", flush=True)
            failed |= bool(problems)
    return failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(*sys.argv[1:2] or [scratch]).resolve()
        kept.mkdir(parents=True, exist_ok=True)
        sys.exit(check(kept, screenshots=len(sys.argv) > 1))
