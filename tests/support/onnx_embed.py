"""Embeds a JSON list of texts with onnxruntime, and prints the vectors and the time that it took.

The arguments are the ONNX file, the tokenizer, and how many texts go in one batch.
"""

import json
import sys
import time

import numpy
import onnxruntime
from tokenizers import Tokenizer

model, tokenizer_file, batch_size = sys.argv[1], sys.argv[2], int(sys.argv[3])
texts = json.load(sys.stdin)
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
tokenizer = Tokenizer.from_file(tokenizer_file)
tokenizer.enable_truncation(512)
tokenizer.enable_padding()


def embed(batch):
    encoded = tokenizer.encode_batch(batch)
    ids = numpy.array([text.ids for text in encoded])
    mask = numpy.array([text.attention_mask for text in encoded])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
    sums = (session.run(None, inputs)[0] * mask[..., None].astype("float32")).sum(axis=1)
    return sums / numpy.linalg.norm(sums, axis=1, keepdims=True)


embed(texts[:1])
# Texts of a like length share a batch, so that little of it is padding.
order = sorted(range(len(texts)), key=lambda number: len(texts[number]))
vectors = {}
start = time.perf_counter()
for first in range(0, len(order), batch_size):
    numbers = order[first : first + batch_size]
    vectors.update(zip(numbers, embed([texts[number] for number in numbers]), strict=True))
seconds = time.perf_counter() - start
json.dump(
    {"seconds": seconds, "vectors": [vectors[n].tolist() for n in sorted(vectors)]}, sys.stdout
)
