<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>The Sweet Oven</title>
    <link>https://sweet-oven.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>Lemon cake</title>
      <link>https://sweet-oven.example/1</link>
      <description>The recipe needs four eggs, sugar, flour and two lemons.</description>
    </item>
    <item>
      <title>Biscuits that snap</title>
      <link>https://sweet-oven.example/2</link>
      <description>Chill the dough, and bake it until the butter browns.</description>
    </item>
    <item>
      <title>Cinnamon buns</title>
      <link>https://sweet-oven.example/3</link>
      <description>A soft dough with yeast, rolled up with sugar.</description>
    </item>
    <item>
      <title>Know your oven</title>
      <link>https://sweet-oven.example/4</link>
      <description>Most ovens run hot. A thermometer saves many cakes and much pastry.</description>
    </item>
  </channel>
</rss>
