"""From a feed's configuration to its driver."""

from drivers.transports.device import DeviceFeed
from drivers.transports.feed import Feed
from drivers.transports.hl7 import hl7_feed
from drivers.transports.mqtt import MqttFeed
from drivers.transports.settings import FeedSettings


def make_feed(settings: FeedSettings) -> Feed:
    if settings.protocol == "hl7":
        return hl7_feed(settings)
    return MqttFeed(settings) if settings.protocol == "mqtt" else DeviceFeed(settings)
