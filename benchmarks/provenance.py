"""Counts the provenance findings in folders of authentic photos, and times provenance against a 512 px analysis.

python benchmarks/provenance.py FOLDER...
"""

import io
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

from PIL import Image

from tamperlens import Analyzer
from tamperlens.folders import find_photos
from tamperlens.photo import load_photo
from tamperlens.provenance import examine
from tamperlens.provenance.metadata import read_metadata


def seconds(call, photo):
    started = time.process_time()
    call(photo)
    return time.process_time() - started


def main():
    analyzer = Analyzer(threads=1)
    for folder in sys.argv[1:]:
        counts, own, whole = Counter(), [], []
        for path in find_photos(Path(folder)):
            photo = load_photo(path)
            provenance, findings = examine(photo)
            counts.update(["files", *["with a thumbnail"] * provenance["has_thumbnail"], *{f.kind for f in findings}])
            for finding in findings:
                print(path.name, finding.summary)
            if len(own) < 10:
                small, file = Image.fromarray(photo.stored), io.BytesIO()
                small.thumbnail((512, 512))
                small.save(file, "JPEG", quality=90, exif=read_metadata(photo).info.get("exif", b"")[:65000])
                whole.append(seconds(analyzer.analyze, photo := load_photo(file.getvalue())))
                own.append(seconds(examine, photo))  # as in an analysis, it shares the JPEG trace's work
        print(f"{folder}: {dict(counts)}; at 512 px, {1000 * median(own):.1f} of {1000 * median(whole):.0f} ms")


if __name__ == "__main__":
    main()
