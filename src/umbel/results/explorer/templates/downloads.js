// The labelled rows at the level shown, written as the step itself writes them.
{
  const results = () => {
    const { labels, results } = state.level;
    return Object.entries({ cluster: labels.map((label) => (label ? String(label) : "")), cluster_name: labels.map(nameOf), ...results });
  };

  function csv() {
    const risky = new RegExp(`^${data.csv.risky}`), harmless = new RegExp(data.csv.harmless);
    const field = (cell) => {
      const text = risky.test(cell) && !harmless.test(cell) ? `'${cell}` : cell;
      return /[,;|"\t\r\n]|^ /.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    };
    const columns = [...data.columns.filter((column) => "header" in column).map(({ header, cells }) => [header, cells]), ...results()];
    const lines = [columns.map(([name]) => name), ...data.rows.map((_, place) => columns.map(([, cells]) => cells[place]))];
    const text = lines.map((cells) => `${cells.map(field).join(data.csv.separator)}\n`).join("");
    return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text; // Without this mark, Excel takes it for the local code page.
  }

  function geojson() {
    const added = results(), typed = (name, cell) => (cell === "" ? null : name === "cluster_name" || name === "note" ? cell : Number(cell));
    const features = data.geojson.features.map(([properties, geometry], place) => {
      const own = JSON.stringify(Object.fromEntries(added.map(([name, cells]) => [name, typed(name, cells[place])])));
      return `{"type":"Feature","properties":${properties.slice(0, -1)},${own.slice(1)},"geometry":${geometry}}`;
    });
    return `${data.geojson.opening}\n${features.join(",\n")}\n]}\n`;
  }

  for (const [ending, write] of Object.entries({ csv, geojson })) {
    if (element(ending)) element(ending).onclick = () => download(new Blob([write()]), `${noun}s-${state.level.k}.${ending}`);
  }
}
