"""Executes notebooks, each in a kernel of its own."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from tqdm import tqdm

from .._util.errors import InputError

_WIDGET = "application/vnd.jupyter.widget-view+json"


class NotebookError(RuntimeError):
    """A notebook failed, and not on a user's mistake."""


class Kernels:
    """Any thread may execute a notebook, and any other may stop them all."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._stopped = False
        self._managers: list[Any] = []

    def stop(self) -> None:
        self._stopped = True
        for manager in self._managers:
            process = manager.provisioner and manager.provisioner.process
            if process:
                process.kill()

    def execute(self, notebook: Any, source: Path) -> None:
        """Fill in the notebook's outputs."""
        # With no kernel folders to search, the kernel is this interpreter, whatever else the user has installed.
        manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self._managers.append(manager)
        client = NotebookClient(
            notebook,
            km=manager,
            timeout=None,
            record_timing=False,
            store_widget_state=False,
            shutdown_kernel="immediate",
            extra_arguments=["--IPKernelApp.capture_fd_output=False", "--log-level=ERROR"],
        )
        client.log = client.log.getChild("masresearch")
        client.log.disabled = True  # it would report a killed kernel, and every failure that is raised here
        try:
            # Cell by cell, because `client.execute` takes Ctrl-C for itself and reports a dead kernel.
            with client.setup_kernel(env=dict(self._env), cleanup_kc=True):
                cells = tqdm(notebook.cells, source.stem, leave=False, unit="cell", disable=None)
                for index, cell in enumerate(cells):
                    if self._stopped:
                        raise NotebookError(f"{source.name} was stopped.")
                    client.execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
                    if "outputs" in cell:  # with no state stored, a download's bar would stand at 0% for ever
                        cell.outputs = [output for output in cell.outputs if _WIDGET not in output.get("data", {})]
        except CellExecutionError as error:
            if error.ename == "InputError":
                raise InputError(f"{source.name}: {error.evalue}") from None
            plain = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
            raise NotebookError(f"{source.name} failed. {plain}") from None
        except DeadKernelError:
            raise NotebookError(f"The kernel of {source.name} died. It may have run out of memory.") from None
