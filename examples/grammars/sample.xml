<?xml version="1.0" encoding="UTF-8"?>
<!-- Orders that wait for the night shift. -->
<orders xmlns:geo="urn:example:geo" count="2">
  <order id="A-1042" status='paid'>
    <customer tier="gold">Café du Nord &amp; Sons</customer>
    <geo:address city="Zürich" zip="8001">Limmatquai 12, second floor</geo:address>
    <lines>
      <line sku="KB-220" quantity="3" price="49.90"/>
      <line sku="MS-017" quantity="1" price="19.00">
        <note>Wrap it as a <em>gift</em>, and leave the price off &#8212; thank you.</note>
      </line>
    </lines>
  </order>
  <order id="A-1043" status="new">
    <customer>北山商店</customer>
    <script><![CDATA[if (total < 100 && items[0]) ship("standard");]]></script>
    <history>
      <event at="2024-03-01T09:30:00Z" by="web">Placed through the shop.</event>
      <event at="2024-03-01T09:31:12Z" by="risk" reason="&quot;first order&quot;" />
    </history>
  </order>
</orders>
