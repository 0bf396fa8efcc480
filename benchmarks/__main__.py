"""Every figure in docs/results.md. It takes some hours; the same command resumes it."""

import subprocess
import sys
from pathlib import Path

from benchmarks.support.common import parser, run, wikirescore


def models(data, work):
    """What the benchmarks share: each one's name, and the command that makes it."""
    news, swahili = data / "fr-en-news/news.en.xz", data / "en-sw-moses/train.sw.xz"
    yield (
        "index",
        wikirescore("build-wikicat", work / "index", "--dump", data / "wiki/en-sample.xml.bz2"),
    )
    categories = ("--wiki", work / "index", "--factors", "word,category")
    for name, options in {
        "news": (news, *categories),
        "news-normalised": (news, *categories, "--self-normalise"),
        "swahili": (swahili,),
        "swahili-normalised": (swahili, "--self-normalise"),
    }.items():
        yield name, wikirescore("train-lm", *options, "--out", work / name)


def benchmark(name, *words):
    root = Path(__file__).parents[1]
    (file,) = root.glob(f"benchmarks/**/{name}.py")
    module = ".".join(file.relative_to(root).with_suffix("").parts)
    return [sys.executable, "-m", module, *map(str, words)]


def benchmarks(options):
    """Without a peer's path, that comparison is left out."""
    data, work = options.data, options.work

    def peer(name):
        return (f"--{name}", getattr(options, name)) if getattr(options, name) else ()

    yield from ((name, data, "--work", work) for name in ("recipes", "nmt_grid"))
    yield from ((name, data, "--work", work) for name in ("index_size", "ngram_scale"))
    if options.build_binary:
        larger = ("--also", work / "size-more", work / "ten-times")
        yield "index_scoring", data, options.build_binary, "--work", work, *larger
    yield "nmt_speed", data, "--work", work, *peer("joey")
    for name, model in (("fr-en-news", "news"), ("en-sw-moses", "swahili"), ("million", "swahili")):
        if name != "million":
            yield "quality", data, name, work / model, *peer("moses")
        yield "scoring", data, name, work / model
        yield "scoring", data, name, work / f"{model}-normalised", "--skip-normaliser"
    for text, model in (("fr-en-news/news.en.xz", "news"), ("en-sw-moses/train.sw.xz", "swahili")):
        yield (
            "perplexity",
            data / text,
            "--model",
            work / model,
            work / f"{model}-normalised",
            *peer("lmplz"),
        )
    yield "reranker", data, work / "news", work / "index"
    yield "mbr", data, *peer("mbrs")
    yield "tuners", data, "--index", work / "size-all", *peer("moses")
    yield "search", data, work / "index"
    if options.moses:
        yield "tuning_speed", data, options.moses, work / "swahili"
    for name in (
        "commands",
        "training",
        "hugging_face",
        "extraction",
        "index_scale",
        "dialects",
        "checks",
        "readers",
        "pretrained",
        "neural",
    ):
        yield name, data
    yield from ((name,) for name in ("knowledge", "tuning_scale", "graph_scale", "fuzz"))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--work", type=Path, default=Path("work"), help="for models and figures")
    arguments.add_argument("--moses", help="a Moses folder, with bin/ and scripts/")
    arguments.add_argument("--lmplz", help="KenLM's program")
    arguments.add_argument("--build-binary", help="KenLM's program")
    arguments.add_argument("--joey", help="the python of an environment that has JoeyNMT 2.3")
    arguments.add_argument("--mbrs", help="the bin folder of an environment that has mbrs")
    arguments.add_argument("--only", nargs="+", help="the benchmarks to run")
    options = arguments.parse_args()
    (options.work / "figures").mkdir(parents=True, exist_ok=True)
    needed = dict(models(options.data, options.work))
    for number, words in enumerate(benchmarks(options)):
        figures = options.work / "figures" / f"{number:02}-{words[0]}.txt"
        if options.only and words[0] not in options.only:
            continue
        if not figures.exists():
            if any(options.work / name in words for name in needed):
                for name in [name for name in needed if not (options.work / name).exists()]:
                    run(*needed[name])
            done = subprocess.run(benchmark(*words), stdout=subprocess.PIPE, check=True)
            figures.write_bytes(done.stdout)
        print(f"## {' '.join(map(str, words))}\n\n{figures.read_text()}", flush=True)


if __name__ == "__main__":
    main()
