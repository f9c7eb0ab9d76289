import pytest

from umbel.tables.formats.delimited.records import CsvDialect, records_in


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        ("1,'Boots, brown',74.5\n2,'Shoes',29.5\n3,'Hat',9.5\n", [1, "Boots, brown", 74.5]),
        ("id,item,price\n1,'Boots, brown',74.5\n2,Shoes,29.5\n3,O'Neil,3\n", [1, "Boots, brown", 74.5]),
        ("1, 'Men''s, big', 74.5\n2, 'Shoes', 29.5\n", [1, "Men's, big", 74.5]),
        ("1,'Men\\'s, big',74.5\n2,'Shoes',29.5\n", [1, "Men's, big", 74.5]),
        ("1;\"Men's\";74.5\n2;'a;b';29.5\n3;'c';1\n", [1, "Men's", 74.5]),
        ("1 'New York' 74.5\n2 'Rome' 29.5\n3 'Oslo' 2\n", [1, "New York", 74.5]),
        ("song,style\n'90s,rockin'\nplain,folk\nother,pop\n", ["'90s", "rockin'"]),
        ("1, I;\n2, II;\n3, III;\n4, IV;\n", [1, "I"]),
        ("x;\n1,5;\n2,5;\n", [1.5]),
        ("n,code\n1,a = 1;\n2,b = 2;\n", [1, "a = 1;"]),
        ("7#12 mill rd#newtown, ma\n8#3 high st#boston, ma\n", [7, "12 mill rd", "newtown, ma"]),
        ("a~b\n1,5~2\n2,5~3\n", [1.5, 2]),
        ("a^b\nx y^2\nz^3\n", ["x y", 2]),
        ("1::Up (2009)::Comedy|Drama\n2::Heat, The::Action\n3::Big::Comedy\n", [1, "Up (2009)", "Comedy|Drama"]),
        ("1,#ff0000\n2,#00ff00\n3,#0000ff\n", [1, "#ff0000"]),
        ("1, Flat #3, 5\n2, Flat #7, 1\n3, Flat #2, 4\n", [1, "Flat #3", 5]),
        ("chr1:100,5\nchr2:300,7\nchr3:5,9\n", ["chr1:100", 5]),
        ("mac\naa:bb:cc\nab:cd:ef\n1a:22:33\n", ["aa:bb:cc"]),
        ("12:30:01\n13:45:10\n09:00:00\n", [45_001]),
    ],
)
def test_dialect_is_found(read, text, first_row):
    table = read(text)
    assert [column.values[0].as_py() for column in table.columns] == first_row
    assert not table.reading.set_aside


def test_no_separator(read, values):
    assert values(read("words\na,b\nc,d,e\n", separator="none")) == {"words": ["a,b", "c,d,e"]}


@pytest.mark.parametrize("last", ["x", '"two\nlines"'])
def test_cells_keep_their_spaces_and_stray_quotes(read, last):
    table = read(f'a,b\n x ,1\n"Big" Joe,2\n"a 5" nail, long",3\n{last},4\n')
    assert table.column("a").cells.to_pylist()[:3] == [" x ", '"Big" Joe', 'a 5" nail, long']


def test_reading_goes_on_at_the_line_after_an_open_quote():
    records = list(records_in('a,"b\n"c\r\nd",e\nf', CsvDialect(",")))
    assert [(line, cells) for line, cells, _ in records] == [(1, []), (2, ["c\r\nd", "e"]), (4, ["f"])]
