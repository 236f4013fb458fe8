"""The driver calls that are emulated, under their own names. Each returns None, or a status that is no fault."""

from support.emulator.driver.api import contexts, graphs, kernels, memory, streams

CALLS = {
    name: function
    for module in (contexts, graphs, kernels, memory, streams)
    for name, function in vars(module).items()
    if name.startswith("cu") and name[2].isupper()
}
