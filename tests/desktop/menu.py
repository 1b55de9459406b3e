"""A GTK 4 window with a menu, whose items say when they are chosen."""

import gi

gi.require_version("Gtk", "4.0")
from gi.repository import Gio, GLib, Gtk

GLib.set_prgname("chooser")
actions = Gio.SimpleActionGroup()
menu = Gio.Menu()
for name in ["First", "Second", "Third"]:
    action = Gio.SimpleAction(name=name)
    action.connect("activate", lambda action, _: print(action.get_name(), flush=True))
    actions.add_action(action)
    menu.append(name, f"menu.{name}")
button = Gtk.MenuButton(label="Choose", menu_model=menu)
button.set_halign(Gtk.Align.CENTER)
button.set_valign(Gtk.Align.CENTER)
window = Gtk.Window(title="Menu", child=button, default_width=400, default_height=400)
window.insert_action_group("menu", actions)
window.present()
GLib.MainLoop().run()
