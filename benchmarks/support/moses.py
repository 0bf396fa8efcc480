"""Running Moses's own tuners."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.support.common import run


@dataclass
class Moses:
    programs: Path
    folder: Path
    threads: int = 1

    def extract(self, nbest, references):
        files = ["--scfile", "scores", "--ffile", "features"]
        run(
            self.programs / "extractor",
            "--nbest",
            nbest,
            "--reference",
            references,
            *files,
            cwd=self.folder,
        )

    def write_problem(self, problem):
        """In place of `extract`: its two files, from a tuner's features and BLEU counts."""
        dense = problem.lists.dense.T
        names = " ".join(f"F_{number}" for number in range(dense.shape[1]))
        counts = problem.counts[
            :, [2, 6, 3, 7, 4, 8, 5, 9, 1]
        ]  # matches and totals, then the length
        with (
            (self.folder / "features").open("w") as features,
            (self.folder / "scores").open("w") as scores,
        ):
            for number, (start, end) in enumerate(zip(*problem.lists[:2], strict=True)):
                print(
                    "FEATURES_TXT_BEGIN_0",
                    number,
                    end - start,
                    dense.shape[1],
                    names,
                    file=features,
                )
                np.savetxt(
                    features, dense[start:end], "%.6g", footer="FEATURES_TXT_END_0", comments=""
                )
                print("SCORES_TXT_BEGIN_0", number, end - start, 9, "BLEU", file=scores)
                np.savetxt(scores, counts[start:end], "%d", footer="SCORES_TXT_END_0", comments="")

    def mert(self, start, seed):
        (self.folder / "init.opt").write_text(
            "\n".join(
                " ".join(map(str, row)) for row in (start, [0] * len(start), [1] * len(start))
            )
        )
        files = ["--scfile", "scores", "--ffile", "features", "--ifile", "init.opt"]
        run(
            self.programs / "mert",
            "-d",
            len(start),
            "-n",
            20,
            "-r",
            seed,
            "--threads",
            self.threads,
            *files,
            cwd=self.folder,
        )
        return [float(value) for value in (self.folder / "weights.txt").read_text().split()]

    def kbmira(self, start, seed):
        header = (self.folder / "features").open().readline().split()[4:]
        (self.folder / "dense").write_text(
            "".join(
                f"{name.rpartition('_')[0]}= {value}\n"
                for name, value in zip(header, start, strict=True)
            )
        )
        files = ["--scfile", "scores", "--ffile", "features", "--dense-init", "dense", "-o", "mira"]
        run(self.programs / "kbmira", "-r", seed, *files, cwd=self.folder)
        return [float(line.split()[1]) for line in (self.folder / "mira").read_text().splitlines()]
