<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>Crust and Crumb</title>
    <link>https://crust-and-crumb.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>A first sourdough loaf</title>
      <link>https://crust-and-crumb.example/1</link>
      <description>Mix flour, water and salt, let the dough rise overnight, and bake it in a hot oven.</description>
    </item>
    <item>
      <title>Why dough needs rest</title>
      <link>https://crust-and-crumb.example/2</link>
      <description>Rested dough stretches well, and the bread has an open crumb.</description>
    </item>
    <item>
      <title>Butter for flaky pastry</title>
      <link>https://crust-and-crumb.example/3</link>
      <description>Keep the butter cold, and fold it into the flour three times.</description>
    </item>
    <item>
      <title>Rye bread with seeds</title>
      <link>https://crust-and-crumb.example/4</link>
      <description>This recipe makes a dense loaf. Bake it slowly.</description>
    </item>
  </channel>
</rss>
