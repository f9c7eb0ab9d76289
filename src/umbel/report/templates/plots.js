// Draws a `Plot` of report/plot_data.py with BokehJS. Users' text goes in as data or `PlainText`, which is neither HTML nor TeX.
const plainText = (text) => new Bokeh.PlainText({ text });

function setTicks(axis, ticks) {
  axis.ticker = new Bokeh.FixedTicker({ ticks: ticks.map(([place]) => +place) });
  axis.major_label_overrides = new Map(ticks.map(([place, text]) => [+place, plainText(text)]));
}

function figureOf({ x_axis, y_axis, height, tools, options, glyphs, hover, legend }) {
  const INK = "#4a5560", FAINT = "#e6e9ec";
  const figure = Bokeh.Plotting.figure({
    height, tools, x_axis_type: x_axis.scale, y_axis_type: y_axis.scale, active_drag: null,
    sizing_mode: "stretch_width", toolbar_location: tools ? "above" : null, outline_line_color: FAINT, ...options,
  });
  figure.toolbar.setv({ logo: null, autohide: !tools.includes("select") });
  [x_axis, y_axis].forEach(({ label, ticks, is_whole, start, margin }, dimension) => {
    const axis = [figure.below, figure.left][dimension][0], range = [figure.x_range, figure.y_range][dimension];
    axis.setv({
      axis_label: plainText(label), axis_label_text_font_style: "normal", axis_label_text_color: INK, major_label_text_color: INK,
      axis_line_color: FAINT, major_tick_line_color: null, minor_tick_line_color: null, visible: !figure.match_aspect,
    });
    if (axis.formatter instanceof Bokeh.BasicTickFormatter) axis.formatter.power_limit_high = 9;
    if (ticks) setTicks(axis, Object.entries(ticks));
    if (is_whole) axis.ticker.min_interval = 1;
    if (start !== null) range.start = start;
    if (margin !== null) range.range_padding = margin;
    figure.grids[dimension].setv({ grid_line_color: FAINT, axis, ticker: null });
  });
  const pointedAt = glyphs.flatMap(({ kind, data, name, is_pointed_at, style }) => {
    const fields = Object.entries(style).map(([key, value]) => [key, typeof value === "string" && Object.hasOwn(data, value) ? { field: value } : value]);
    const given = { source: new Bokeh.ColumnDataSource({ data, name }), ...Object.fromEntries(fields) };
    // A span has one coordinate, for which a lone argument would be taken.
    const along = { hspan: "y", vspan: "x" }[kind], renderer = along ? figure[kind]({ field: along }, given) : figure[kind](given);
    return is_pointed_at ? [renderer] : [];
  });
  for (const tool of figure.toolbar.tools) if (tool instanceof Bokeh.SelectTool) tool.renderers = pointedAt;
  if (hover) figure.add_tools(new Bokeh.HoverTool({ renderers: pointedAt, ...hover }));
  if (legend) figure.legend.setv({ border_line_color: null, label_text_color: INK, ...legend });
  if (figure.match_aspect) {  // It is a map.
    const zoom = new Bokeh.WheelZoomTool({ zoom_on_axis: false, modifiers: { ctrl: true } });
    figure.add_tools(zoom);
    figure.toolbar.setv({ active_drag: "auto", active_scroll: zoom });
  }
  return figure;
}

// Gives what it has drawn, by the ids of the elements.
async function drawPlots(plots) {
  const drawn = {};
  for (const [id, plot] of Object.entries(plots)) {
    drawn[id] = figureOf(plot);
    if (plot.twin) {
      const { x_range, y_range } = drawn[id], twin = figureOf(plot.twin);
      twin.setv({ x_range, y_range, visible: false });
      drawn[id] = new Bokeh.Row({ children: [drawn[id], twin], sizing_mode: "stretch_width", spacing: 20 });
    }
    const page = new Bokeh.Document();
    page.add_root(drawn[id]);
    await Bokeh.embed.add_document_standalone(page, document.getElementById(id));
  }
  return drawn;
}
