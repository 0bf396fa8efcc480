from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from safetensors.numpy import load_file

from wikirescore import read_nbest


def write(name, content):
    path = Path(name)
    if isinstance(content, list):
        content = "".join(f"{line}\n" for line in content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table_of(content, **options):
    return read_nbest(write("list", content), **options)


def table_of_texts(*lists):
    """Each argument is one sentence's hypotheses."""
    return table_of(
        [f"{n} ||| {text} ||| F= 0 ||| 0" for n, texts in enumerate(lists) for text in texts]
    )


def features_of(table, row):
    return table.features.of_rows(np.array([row]))[0]


def same_weights(first, second, device):
    """Bit for bit on a CPU. A GPU's sums differ from run to run, and training magnifies that."""
    first, second = (load_file(f"{folder}/network.safetensors") for folder in (first, second))
    share = 0.05 if device == "cuda" else 0
    norm = np.linalg.norm
    return all(norm(second[name] - array) <= share * norm(array) for name, array in first.items())


def page(title, text, namespace=0, redirect=None, id=1):
    flag = f"<redirect title={quoteattr(redirect)} />" if redirect else ""
    return (
        f"<page><title>{escape(title)}</title><ns>{namespace}</ns><id>{id}</id>{flag}\n"
        f"<revision><id>9</id><text>{escape(text)}</text></revision></page>\n"
    )


def dump(pages, language="en", category="Category"):
    return (
        f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="{language}">\n'
        f'<siteinfo><case>first-letter</case><namespaces><namespace key="0" />'
        f'<namespace key="14">{category}</namespace></namespaces></siteinfo>\n'
        f"{''.join(pages)}</mediawiki>\n"
    )


def fillers(category, count, text="Text."):
    """Articles that only make a category larger."""
    return [page(f"{category} {n} x", f"{text} [[Category:{category}]]") for n in range(count)]
