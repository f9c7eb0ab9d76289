<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>The Backyard Observatory</title>
    <link>https://backyard-observatory.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>Aligning a telescope mount</title>
      <link>https://backyard-observatory.example/1</link>
      <description>Point the mount at the pole star, and the telescope will follow the stars all night.</description>
    </item>
    <item>
      <title>Photographing a nebula</title>
      <link>https://backyard-observatory.example/2</link>
      <description>Stack fifty exposures of the nebula, and the sky's glow falls away.</description>
    </item>
    <item>
      <title>The moons of Jupiter</title>
      <link>https://backyard-observatory.example/3</link>
      <description>Four moons orbit the planet in plain view of binoculars.</description>
    </item>
    <item>
      <title>An eclipse of the moon</title>
      <link>https://backyard-observatory.example/4</link>
      <description>The eclipse starts at midnight, and the moon turns red.</description>
    </item>
  </channel>
</rss>
