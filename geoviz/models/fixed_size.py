"""A model of photographs, for data whose images all have one size."""

from geoviz.data.dataset import InputSpec
from geoviz.models.blueprint import Rebuilt
from geoviz.models.classifier import Classifier
from geoviz.models.library_preprocessing import resizing_layers


def with_resize_inside(model: Classifier, spec: InputSpec) -> Classifier:
    """So that ε and σ apply at the data's size. Any other model, or one of that size, comes back as it is."""
    transform = model.card.transform
    body = model.backbone
    is_grey_or_colour = spec.kind == "image" and spec.shape[0] in (1, 3)
    if transform is None or not isinstance(body, Rebuilt) or not is_grey_or_colour or spec.shape == model.spec.shape:
        return model
    layers = resizing_layers(transform, spec.shape) + body.layers
    card = model.card.model_copy(update={"spec": spec, "transform": None})
    return Classifier(card, Rebuilt(layers, body.tensors(), body.core), model.core_spec).eval()
