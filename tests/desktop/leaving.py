"""A GTK 4 window that goes as soon as it gets the focus, once there is a file named `leave`."""

import os

import gi

gi.require_version("Gtk", "4.0")
from gi.repository import GLib, Gtk

window = Gtk.Window(title="Leaving")
window.connect("notify::is-active", lambda *_: os.path.exists("leave") and os._exit(0))
window.present()
GLib.MainLoop().run()
