"""Takes all-MiniLM-L6-v2, with its real weights, through capture, search, export, verify and apply.

    OMP_NUM_THREADS=1 python bench/models/minilm.py FOLDER

It needs transformers, and downloads the model. The one kernel that it tries is minilm_mlp.cpp,
which is model-written. It then compares the two models' nearest neighbours among 1,000 sentences of
this manual, and their gradients. A step whose folder is there already is not done again.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

import cultivar

NAME = "sentence-transformers/all-MiniLM-L6-v2"
HERE = Path(__file__).resolve().parent
SENTENCES = 1000
BATCH = 8


def sentences() -> list[str]:
    text = " ".join(page.read_text() for page in sorted((HERE / "../../docs").rglob("*.md")))
    found = re.findall(r"(?<=\. )[A-Z][^.|#]{20,200}\.", " ".join(text.split()))
    return list(dict.fromkeys(found))[:SENTENCES]


def embeddings(model: Any, batches: list[Any]) -> Any:
    sums = [(model(**x).last_hidden_state * x["attention_mask"][..., None]).sum(1) for x in batches]
    return torch.nn.functional.normalize(torch.cat(sums))


def neighbours(vectors: Any) -> Any:
    return (vectors @ vectors.T).fill_diagonal_(-1).argmax(1)


def search(folder: Path) -> None:
    (task,) = folder.glob("tasks/bert_layer_*")
    shutil.copy(HERE / "minilm_mlp.cpp", task / "start.cpp")
    for command in (["run", task], ["export", "--format", "model", "--output", "winners"]):
        subprocess.run(["cultivar", *map(str, command)], cwd=folder, check=True)


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    model = transformers.AutoModel.from_pretrained(NAME).eval()
    tokenizer, texts = transformers.AutoTokenizer.from_pretrained(NAME), sentences()

    def batch(some: list[str], length: int) -> Any:
        options = {"padding": "max_length", "truncation": True, "return_tensors": "pt"}
        return dict(tokenizer(some, max_length=length, **options))

    batches = [batch(texts[i : i + BATCH], 32) for i in range(0, len(texts), BATCH)]
    if not (folder / "tasks").exists():
        cultivar.capture(model, [batch(texts[:2], 16), batches[0]], folder / "tasks")
    if not (folder / "winners").exists():
        search(folder)
    cultivar.verify(model, folder / "winners", batches[:1], baselines=["default"])
    fast = cultivar.apply(model, folder / "winners")
    with torch.no_grad():
        expected, found = embeddings(model, batches), embeddings(fast, batches)
    same = int((neighbours(expected) == neighbours(found)).sum())
    print(f"replaced: {fast.replaced}")
    print(f"{same} of {len(texts)} sentences have the same nearest neighbour")
    print(f"the embeddings differ by at most {(found - expected).abs().max():.1e}")
    weights = list(model.encoder.parameters())
    own, applied = (
        torch.autograd.grad(embeddings(each, batches[:1]).sum(), weights) for each in (model, fast)
    )
    print(f"the gradients are equal: {all(map(torch.equal, own, applied))}")


if __name__ == "__main__":
    main()
