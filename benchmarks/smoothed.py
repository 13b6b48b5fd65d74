"""What `geoviz.Smoothed` costs for an input: draws, and time alone and in a batch.

python -m benchmarks.smoothed [MODEL [DATA]]
"""

import sys
import time

import geoviz

IMAGES = 200
ALONE = 10


def main(source: str = "mnist-gaussian", data: str = "mnist-sample") -> None:
    model = geoviz.load_model(source)
    images = geoviz.load_dataset(data, model=model).test.limited(IMAGES).inputs()
    sigma = geoviz.Smoothed(model).sigma
    geoviz.Smoothed(model, radii=[0])(images[:1])
    print("n, radii: mean draws, abstentions, mean radius, CPU ms an image in a batch and alone")
    for n, radii in ((1000, [0]), (1000, [sigma]), (1000, None), (10_000, [sigma])):
        smoothed = geoviz.Smoothed(model, n=n, radii=radii)
        started = time.process_time()
        found = smoothed.certificate(images)
        in_a_batch = (time.process_time() - started) / len(images)
        started = time.process_time()
        for image in images[:ALONE]:
            smoothed(image[None])
        alone = (time.process_time() - started) / ALONE
        print(
            f"{n}, {smoothed.settings.radii}: {found.samples_used.float().mean():.0f}, "
            f"{(found.predictions < 0).float().mean():.1%}, {found.radii.mean():.2f}, "
            f"{1000 * in_a_batch:.1f}, {1000 * alone:.0f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
