<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>Chain and Pedal</title>
    <link>https://chain-and-pedal.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>Cleaning a chain</title>
      <link>https://chain-and-pedal.example/1</link>
      <description>A clean chain shifts gears quietly, and the bike rides faster.</description>
    </item>
    <item>
      <title>Mending a flat tyre</title>
      <link>https://chain-and-pedal.example/2</link>
      <description>Take off the wheel, find the hole, and patch the tube.</description>
    </item>
    <item>
      <title>Brakes that squeal</title>
      <link>https://chain-and-pedal.example/3</link>
      <description>Clean the rim and set the brake pads before a long ride.</description>
    </item>
    <item>
      <title>Saddle height</title>
      <link>https://chain-and-pedal.example/4</link>
      <description>Your knee should stay a little bent at the lowest pedal.</description>
    </item>
  </channel>
</rss>
