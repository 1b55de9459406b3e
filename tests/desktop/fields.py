"""A GTK 4 window with secrets, a hidden page, and a button that says when it is clicked."""

import gi

gi.require_version("Gtk", "4.0")
from gi.repository import GLib, Gtk

pages = Gtk.Stack()
pages.add_child(Gtk.Label(label="In front"))
pages.add_child(Gtk.Label(label="Behind"))
button = Gtk.Button(label="Send")
button.connect("clicked", lambda _: print("clicked", flush=True))
column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
column.append(Gtk.PasswordEntry(text="hunter2"))
column.append(Gtk.Entry(text="hunter3", visibility=False))
column.append(pages)
column.append(button)
Gtk.Window(title="Fields", child=column).present()
GLib.MainLoop().run()
