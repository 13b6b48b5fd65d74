import torch
from safetensors.torch import load_file
from torch import nn

from geoviz.evaluation.accuracy import share
from geoviz.models.calling import logits_of
from tests.browser.driving import choose, go_to, settle, type_into, wait_for_plot
from tests.owners import DigitNet, digit_net, save_as_data_parallel

LONG = 600_000


def test_from_an_upload_to_hardened_weights_in_the_owner_s_class(page, tmp_path, sample):
    go_to(page, "Inspect")
    page.locator(".st-key-checkpoint input[type=file]").set_input_files(save_as_data_parallel(tmp_path / "net.pt"))
    page.get_by_text("Read as CNN").wait_for(timeout=LONG)
    page.get_by_role("button", name="Report as HTML").wait_for(timeout=LONG)
    page.locator("a[href^='harden?model=net-']", has_text="Harden it").first.click(timeout=LONG)

    page.get_by_role("heading", name="Harden", exact=True).wait_for()
    choose(page, "against", "Everyday damage")
    settle(page)
    type_into(page, "Minutes", 0.15)
    page.get_by_text("It trains for 9 s").wait_for()
    page.get_by_role("button", name="Harden it").click()
    page.get_by_text("On clean images, accuracy went from").wait_for(timeout=LONG)
    with page.expect_download() as arrival:
        page.get_by_role("button", name="Weights for your code").click()

    owners = nn.DataParallel(DigitNet()).eval()
    owners.load_state_dict(load_file(arrival.value.path()))
    images, labels = sample.test.inputs(), sample.test.labels
    accuracy = share(logits_of(owners.module, images).argmax(dim=1) == labels)
    assert page.get_by_text(f"to {accuracy:.1%}.").count() == 1
    assert not torch.equal(owners.module.fc.weight, digit_net().fc.weight)

    page.get_by_role("link", name="Compare in full").click()
    page.get_by_text("have not been compared").wait_for()
    page.locator(".st-key-job-start button").click()
    page.get_by_text("Paired differences").wait_for(timeout=LONG)
    wait_for_plot(page, "figure-differences")
