"""The table by which a folder of adversarial examples is known as ours."""

INDEX = "examples.csv"
INDEX_START = ["file", "image", "label", "answer"]
