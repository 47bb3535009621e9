"""Tools that drive panes and arrange tabs."""

from waved.mcp.tool import MAX_WAIT, forwarding
from waved_protocol.keys import ACTIONS, KEYS
from waved_protocol.messages import panes

_TAB = "tab is a number, an exact name, an id, or this."

TOOLS = [
    forwarding(
        "pane_list",
        "reads",
        panes.ListPanes,
        "List the user's terminal panes. The other pane tools take an address from here as pane, "
        "or this for your own. on and session narrow the list to one terminal or session.",
    ),
    forwarding(
        "pane_read",
        "reads",
        panes.ReadPane,
        "Read a pane's screen, with scrollback lines from above it, or its last command's output.",
    ),
    forwarding(
        "pane_send",
        "destroys",
        panes.SendPane,
        "Type text into a pane as it is, then keys, then Enter; or send a signal, such as INT, to "
        f"its foreground program. Keys include {' '.join(KEYS)}. To run a command for its exact "
        "output and exit code, prefer the run tool.",
    ),
    forwarding(
        "pane_wait",
        "reads",
        panes.WaitPane,
        f"Wait for a pane's command to finish, for at most {MAX_WAIT:.0f} seconds. If idle is "
        "false it is still running: call again.",
    ),
    forwarding(
        "pane_open",
        "destroys",
        panes.OpenPane,
        "Open a pane that runs argv, or a shell. It gets a new tab unless tab, target (a pane) or "
        "position places it. size is a percentage.",
    ),
    forwarding(
        "pane_close",
        "destroys",
        panes.ClosePane,
        "Close a pane, and end what runs in it. The last of a session needs force.",
    ),
    forwarding(
        "pane_action",
        "destroys",
        panes.RunAction,
        "Do one of the terminal's own actions, as if the user had pressed its key: "
        f"{' '.join(ACTIONS)}. goto-window takes number.",
    ),
    forwarding("pane_focus", "changes", panes.FocusPane, "Bring a pane to the user's view."),
    forwarding("tab_list", "reads", panes.ListTabs, "List a session's tabs."),
    forwarding("tab_create", "changes", panes.CreateTab, "Create a tab with a shell in it."),
    forwarding("tab_rename", "changes", panes.RenameTab, f"Rename a tab. {_TAB}"),
    forwarding("tab_move", "changes", panes.MoveTab, f"Move a tab to the place of number. {_TAB}"),
    forwarding(
        "tab_delete",
        "destroys",
        panes.DeleteTab,
        f"Delete a tab and its panes. The last of a session needs force. {_TAB}",
    ),
]
