<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>Night Sky Notes</title>
    <link>https://night-sky.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>Saturn's rings through a small telescope</title>
      <link>https://night-sky.example/1</link>
      <description>The planet is bright this month, and a small telescope shows its rings and its largest moon.</description>
    </item>
    <item>
      <title>A comet before dawn</title>
      <link>https://night-sky.example/2</link>
      <description>Look east for the comet. Binoculars show a faint tail among the stars.</description>
    </item>
    <item>
      <title>Dark skies for faint galaxies</title>
      <link>https://night-sky.example/3</link>
      <description>With no moon, a galaxy or a nebula stands out. Let your eyes rest before you go to the telescope.</description>
    </item>
    <item>
      <title>Meteors in August</title>
      <link>https://night-sky.example/4</link>
      <description>The meteor shower peaks after midnight, when the sky is darkest.</description>
    </item>
  </channel>
</rss>
