<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>Hill Riders</title>
    <link>https://hill-riders.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>The steepest climb in the county</title>
      <link>https://hill-riders.example/1</link>
      <description>Riders need low gears for this climb, and good brakes for the descent.</description>
    </item>
    <item>
      <title>A hundred miles by bike</title>
      <link>https://hill-riders.example/2</link>
      <description>We rode quiet roads from dawn, with one flat tyre.</description>
    </item>
    <item>
      <title>Wheels for the mountains</title>
      <link>https://hill-riders.example/3</link>
      <description>Light wheels climb well, and wide tyres grip the road.</description>
    </item>
    <item>
      <title>The club race</title>
      <link>https://hill-riders.example/4</link>
      <description>Thirty riders raced four laps, and the last hill decided it.</description>
    </item>
  </channel>
</rss>
