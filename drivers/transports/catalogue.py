"""From a feed's configuration to its driver."""

from drivers.transports.feed import Feed
from drivers.transports.ge_s5 import GeS5Feed
from drivers.transports.hl7 import Hl7Dialler, Hl7Listener
from drivers.transports.mqtt import MqttFeed
from drivers.transports.settings import FeedSettings


def make_feed(config: FeedSettings) -> Feed:
    name, bed, address = config.label, config.bed, config.listen or config.connect
    if address is None:
        return GeS5Feed(name=name, port=config.port or "", bed=bed)
    if config.protocol == "mqtt":
        return MqttFeed(config)
    driver = Hl7Listener if config.listen else Hl7Dialler
    return driver(name=name, host=address.host, port=address.port, bed=bed)
