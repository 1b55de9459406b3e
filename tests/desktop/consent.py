"""Plays the owner at GNOME's remote desktop dialog: presses the button that the argument names."""

import sys
import time

from gi.repository import Gio, GLib


def call(bus, element, method, arguments=None):
    interface, method = method.rsplit(".", 1)
    return bus.call_sync(*element, interface, method, arguments, None, 0, 5000).unpack()[0]


def walk(element):
    yield element
    for child in call(bus, element, "org.a11y.atspi.Accessible.GetChildren"):
        yield from walk(child)


def name(element):
    wanted = GLib.Variant("(ss)", ("org.a11y.atspi.Accessible", "Name"))
    return call(bus, element, "org.freedesktop.DBus.Properties.Get", wanted)


def find(role, text):
    registry = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
    for program in call(bus, registry, "org.a11y.atspi.Accessible.GetChildren"):
        if name(program) == "xdg-desktop-portal-gnome":
            for element in walk(program):
                is_role = role in call(bus, element, "org.a11y.atspi.Accessible.GetRoleName")
                if is_role and text in name(element):
                    return element


def press(role, text):
    deadline = time.monotonic() + 60
    while not (element := find(role, text)):
        assert time.monotonic() < deadline, f"there is no {role} {text}"
        time.sleep(0.1)
    call(bus, element, "org.a11y.atspi.Action.DoAction", GLib.Variant("(i)", (0,)))


session = Gio.bus_get_sync(Gio.BusType.SESSION)
address = call(session, ("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus.GetAddress")
flags = Gio.DBusConnectionFlags
bus = Gio.DBusConnection.new_for_address_sync(
    address, flags.AUTHENTICATION_CLIENT | flags.MESSAGE_BUS_CONNECTION
)
press("switch", "Allow remote interaction")
press("button", sys.argv[1])
