<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>The Weeknight Kitchen</title>
    <link>https://weeknight-kitchen.example/</link>
    <description>A made-up feed.</description>
    <item>
      <title>Onion soup in an hour</title>
      <link>https://weeknight-kitchen.example/1</link>
      <description>Brown the onions in butter, add stock and salt, and serve with bread.</description>
    </item>
    <item>
      <title>Pizza dough on a weekday</title>
      <link>https://weeknight-kitchen.example/2</link>
      <description>A recipe with little yeast: the dough rises while you work.</description>
    </item>
    <item>
      <title>Roast vegetables</title>
      <link>https://weeknight-kitchen.example/3</link>
      <description>Toss them in oil, garlic and salt, and leave them in a hot oven.</description>
    </item>
    <item>
      <title>A quick apple cake</title>
      <link>https://weeknight-kitchen.example/4</link>
      <description>Beat butter, sugar and eggs, stir in the flour, and bake.</description>
    </item>
  </channel>
</rss>
