"""A notebook button that uploads a file of any size.

`ipywidgets.FileUpload` sends a file as one message, and the Jupyter server silently drops a message of over 10 MiB.
It also ignores a file that is selected twice in a row.
"""

from collections.abc import Callable, Sequence
from typing import Any

import anywidget

SCRIPT = """
const CHUNK_SIZE = 4 * 1024 * 1024;

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-widgets jupyter-button widget-button",
    textContent: "Upload yours",
    onclick: () => input.click(),
  });
  input.onchange = async () => {
    const [file] = input.files;
    if (!file) return;
    button.disabled = true;
    try {
      let offset = 0;
      do {
        const chunk = await file.slice(offset, offset + CHUNK_SIZE).arrayBuffer();
        model.send({ name: file.name, size: file.size, offset }, undefined, [chunk]);
        offset += CHUNK_SIZE;
      } while (offset < file.size);
    } finally {
      input.value = ""; // so that selecting the same file raises another change event
      button.disabled = false;
    }
  };
  el.append(button, input);
}

export default { render };
"""


class UploadButton(anywidget.AnyWidget):
    """Calls `on_upload(file_name, content)` each time that the user has selected a file and all of it has arrived."""

    _esm = SCRIPT

    def __init__(self, on_upload: Callable[[str, bytes], None]) -> None:
        super().__init__()
        self._on_upload = on_upload
        self._content = bytearray()
        self.on_msg(self._receive_chunk)

    def _receive_chunk(self, widget: Any, message: dict[str, Any], buffers: Sequence[memoryview]) -> None:
        self._content[message["offset"] :] = b"".join(buffers)
        if len(self._content) >= message["size"]:
            content = bytes(self._content)
            self._content.clear()
            self._on_upload(message["name"], content)
