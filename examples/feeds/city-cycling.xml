<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>City Cycling</title>
    <link>https://city-cycling.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>A new bike lane</title>
      <link>https://city-cycling.example/1</link>
      <description>Riders now have a lane of their own on the ring road.</description>
    </item>
    <item>
      <title>Winter tyres</title>
      <link>https://city-cycling.example/2</link>
      <description>Studded tyres keep a bike upright on a frozen road.</description>
    </item>
    <item>
      <title>Locks that work</title>
      <link>https://city-cycling.example/3</link>
      <description>Lock the frame and the back wheel, and take the saddle with you.</description>
    </item>
    <item>
      <title>Hub gears for commuters</title>
      <link>https://city-cycling.example/4</link>
      <description>The chain stays clean, and you can change gear at the lights before you ride on.</description>
    </item>
  </channel>
</rss>
