"""A `sandgate` command under a pseudo-terminal."""

import contextlib
import os
import pty
import subprocess
import termios
import threading

from .environment import sandgate
from .lab import Lab
from .process import PATIENCE, eventually


class Terminal:
    def __init__(self, lab: Lab, *args: str):
        self._screen = b""
        self._position = 0
        self._keyboard, device = pty.openpty()
        termios.tcsetwinsize(device, (40, 120))
        # Line editors keep their history in the home folder.
        env = lab.environment(TERM="xterm", HOME=lab.directory, XDG_DATA_HOME=lab.directory)
        self._process = subprocess.Popen(
            [sandgate(), *args],
            cwd=lab.directory,
            env=env,
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
        )
        os.close(device)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while output := os.read(self._keyboard, 4096):
                self._screen += output

    def _is_editing(self) -> bool:
        return not termios.tcgetattr(self._keyboard)[3] & termios.ICANON

    def press(self, keys: str) -> None:
        """Waits for the line editor, and types the keys."""
        eventually(self._is_editing, PATIENCE)
        os.write(self._keyboard, keys.encode())

    def enter(self, keys: str) -> None:
        """Waits for the line editor, types the keys and Enter, and waits for it to take the line."""
        eventually(self._is_editing, PATIENCE)
        lines = self._screen.count(b"\n")
        self.press(f"{keys}\r")
        eventually(lambda: self._screen.count(b"\n") > lines)

    def reply(self, line: str) -> None:
        """Types a line for a plain prompt, which has no line editor."""
        os.write(self._keyboard, f"{line}\n".encode())

    def expect(self, *texts: str) -> None:
        """Waits for each text to appear after the one before."""
        for text in map(str.encode, texts):
            eventually(lambda text=text: text in self._screen[self._position :])
            self._position = self._screen.index(text, self._position) + len(text)

    def wait(self) -> int:
        return self._process.wait(PATIENCE)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_) -> None:
        self._process.kill()
        self._process.wait()
        self._reader.join(5)
        os.close(self._keyboard)
        # pytest shows this if the test has failed.
        print(self._screen.decode(errors="replace"))
