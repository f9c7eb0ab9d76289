<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>Orbit Weekly</title>
    <link>https://orbit-weekly.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>A probe reaches its comet</title>
      <link>https://orbit-weekly.example/1</link>
      <description>After ten years in orbit the probe has photographed the comet's tail.</description>
    </item>
    <item>
      <title>A planet around a nearby star</title>
      <link>https://orbit-weekly.example/2</link>
      <description>A space telescope has found a rocky planet that orbits a red star.</description>
    </item>
    <item>
      <title>The oldest galaxy yet</title>
      <link>https://orbit-weekly.example/3</link>
      <description>Astronomers have measured a galaxy whose stars formed very early.</description>
    </item>
    <item>
      <title>Ice on a moon of Saturn</title>
      <link>https://orbit-weekly.example/4</link>
      <description>The moon sprays ice into orbit around its planet.</description>
    </item>
  </channel>
</rss>
