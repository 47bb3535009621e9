"""What is known of one session's windows and panes.

No message gives all of it: a snapshot is usually cut after its first panes, a state shows only
the active window, and output shows only that a pane exists.
"""

from waved.terminals.pane_state import PaneState
from waved.terminals.traash.saved import SavedLayout, SavedPane
from waved.terminals.tracker import PaneTracker
from waved_protocol.traash.payloads import Layout, PaneView, State, Window


class KnownLayout:
    def __init__(self, saved: SavedLayout) -> None:
        self.saved = saved
        self.panes = saved.panes
        self.trackers = {key: PaneTracker(pane.tracker) for key, pane in self.panes.items()}
        self.changed = False
        """Set when a pane comes or goes, until its owner clears it."""
        self.expects_pane = False
        """Set after an action, when a pane with a new id is most likely new itself."""

    def tracker(self, pane_id: int, blank: bool = False) -> PaneTracker:
        """Also makes the pane known. `blank` says that it has printed nothing yet."""
        if pane_id not in self.panes:
            saved = self.saved
            born = pane_id > saved.highest_pane and (saved.every_pane_known or self.expects_pane)
            self.panes[pane_id] = SavedPane(PaneState(phase="new" if born or blank else "unknown"))
            self.trackers[pane_id] = PaneTracker(self.panes[pane_id].tracker)
            saved.highest_pane = max(saved.highest_pane, pane_id)
            self.changed |= born and not self.expects_pane
            self.expects_pane &= not born
        return self.trackers[pane_id]

    def drop(self, pane_id: int) -> None:
        window = self.panes.pop(pane_id).window
        self.trackers.pop(pane_id).close()
        self.changed = True
        if window in self.saved.windows and not self.in_window(window):
            del self.saved.windows[window]
            self.saved.window_count -= 1

    def in_window(self, window: int | None) -> list[int]:
        return [key for key, pane in self.panes.items() if pane.window == window]

    def take_snapshot(self, layout: Layout) -> None:
        for window in layout.windows:
            self._take_window(window, window.panes, len(window.panes) == window.pane_count)
        if layout.complete:
            for pane_id in self.panes.keys() - {p.id for w in layout.windows for p in w.panes}:
                self.drop(pane_id)
            self.saved.windows = {window.id: window.name for window in layout.windows}
            self.saved.every_pane_known = True
        self.saved.window_count = layout.window_count

    def take_state(self, state: State, whole_window: bool) -> None:
        self._take_window(state.window, state.panes, whole_window)
        saved = self.saved
        saved.window_count = max(saved.window_count, len(saved.windows))
        saved.every_pane_known |= whole_window and saved.window_count == 1

    def _take_window(self, window: Window, views: list[PaneView], whole: bool) -> None:
        for view in views:
            blank = not (view.cursor.x or view.cursor.y or view.cwd or view.text.strip())
            self.tracker(view.id, blank).seed(view.cwd, view.title)
            pane = self.panes[view.id]
            pane.window, pane.cols, pane.rows = window.id, view.cols, view.rows
        if whole:
            for pane_id in set(self.in_window(window.id)) - {view.id for view in views}:
                self.drop(pane_id)
        self.saved.windows[window.id] = window.name
