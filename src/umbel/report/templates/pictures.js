const download = (blob, name) => Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name }).click();

// Buttons that save each picture as SVG or PNG. `plots` are Bokeh's, by the ids of their elements.
function offerPictures(plots) {
  // A plot is drawn on a canvas for speed, so its vectors come from a second drawing, out of sight.
  async function vectorsOf(element) {
    const { id: root_id, document: shown } = plots[element.id];
    const doc = shown.to_json(false), place = document.body.appendChild(document.createElement("div"));
    (function toVectors(part) {
      if (part?.type === "object" && part.name === "Figure") part.attributes.output_backend = "svg";
      if (Array.isArray(part) || part?.constructor === Object) Object.values(part).forEach(toVectors);
    })(doc);
    Object.assign(place, { id: "drawn-to-save", style: `position: fixed; top: 0; left: -9999px; width: ${element.clientWidth}px` });
    const [view] = await Bokeh.embed.embed_item({ doc, root_id }, place.id);
    await view.ready;
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const blob = await view.export("svg").to_blob();
    Bokeh.documents.pop();
    view.remove();
    place.remove();
    return blob;
  }

  async function rasterOf(blob) {
    const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) }), SCALE = 3;
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: SCALE * image.width, height: SCALE * image.height });
    const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white" });
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise((done) => canvas.toBlob(done));
  }

  for (const element of document.querySelectorAll(".plot, svg.picture")) {
    const isPlot = element.id in plots;
    if (!isPlot && element.tagName !== "svg") continue;
    const bar = Object.assign(document.createElement("div"), { className: "save", textContent: "Save as " });
    for (const ending of ["svg", "png"]) {
      const onclick = async () => {
        const vectors = isPlot ? await vectorsOf(element) : new Blob([new XMLSerializer().serializeToString(element)], { type: "image/svg+xml" });
        download(ending === "svg" ? vectors : await rasterOf(vectors), `${element.id}.${ending}`);
      };
      bar.append(Object.assign(document.createElement("button"), { textContent: ending.toUpperCase(), onclick }));
    }
    element.after(bar);
  }
}
