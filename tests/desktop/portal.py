"""Stands in for a portal that remembers consent, which Debian 12's does not.

It grants everything, and prints the restore token that each session came with.
"""

import itertools

from gi.repository import Gio, GLib

PREFIX = "org.freedesktop.portal."
PATH = "/org/freedesktop/portal/desktop"
tokens = (f"token{number}" for number in itertools.count(1))


def answer(bus, message, is_incoming):
    if not is_incoming or message.get_message_type() != Gio.DBusMessageType.METHOD_CALL:
        return message
    method = message.get_member()
    reply = message.new_method_reply()
    results = {}
    if method == "CreateSession":
        results["session_handle"] = GLib.Variant("s", PATH + "/session")
    elif method == "SelectDevices":
        options = message.get_body()[1]
        print(options.get("persist_mode"), options.get("restore_token"), flush=True)
    elif method == "Start":
        results["devices"] = GLib.Variant("u", 3)
        results["restore_token"] = GLib.Variant("s", next(tokens))
    is_request = method in ("CreateSession", "SelectDevices", "SelectSources", "Start")
    if is_request:
        reply.set_body(GLib.Variant("(o)", (PATH + "/request",)))
    elif method == "Get":
        reply.set_body(GLib.Variant("(v)", (GLib.Variant("u", 2),)))
    bus.send_message(reply, Gio.DBusSendMessageFlags.NONE)
    if is_request:
        response = GLib.Variant("(ua{sv})", (0, results))
        bus.emit_signal(
            message.get_sender(), PATH + "/request", PREFIX + "Request", "Response", response
        )


session = Gio.bus_get_sync(Gio.BusType.SESSION)
session.add_filter(answer)
Gio.bus_own_name_on_connection(
    session, PREFIX + "Desktop", Gio.BusNameOwnerFlags.REPLACE, lambda *_: print("ready", flush=True)
)
GLib.MainLoop().run()
