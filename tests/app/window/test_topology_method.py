"""The topology method in the window."""

from PySide6.QtWidgets import QComboBox
from window_user import click_button


def test_topology_method_matches_exact_and_is_reset_by_the_extended_model(user, mag_paths):
    def select_topology_method(dialog):
        dialog.findChild(QComboBox).setCurrentIndex(1)
        click_button(dialog, "OK")

    exact_result = user.open_paths(*mag_paths)
    with user.expect_dialogs(select_topology_method):
        user.trigger_menu("Solutions", "Limits")
    topology_result = user.wait_for_result()
    assert (topology_result.settings.method, topology_result.cost, topology_result.optimal) == (
        "topology",
        exact_result.cost,
        True,
    )
    assert topology_result.proof.topologies.refined > 0
    click_button(user.workspace.costs, "Extended")
    assert user.wait_for_result().settings.method == "exact"
