"""The adjectives of countries, by which a sentence can say where a city is. Model-written.

Left out are those that fit several countries, such as Korean, Congolese and Dominican, and American, which fits two
continents.
"""

_PAIRS = """
Afghanistan Afghan, Albania Albanian, Algeria Algerian, Angola Angolan, Argentina Argentine, Armenia Armenian,
Australia Australian, Austria Austrian, Azerbaijan Azerbaijani, Bangladesh Bangladeshi, Belarus Belarusian,
Belgium Belgian, Benin Beninese, Bolivia Bolivian, Bosnia and Herzegovina Bosnian, Brazil Brazilian, Bulgaria Bulgarian,
Burundi Burundian, Cambodia Cambodian, Cameroon Cameroonian, Canada Canadian, Chad Chadian, Chile Chilean,
China Chinese, Colombia Colombian, Croatia Croatian, Cuba Cuban, Czechia Czech, Denmark Danish, Ecuador Ecuadorian,
Egypt Egyptian, El Salvador Salvadoran, Eritrea Eritrean, Estonia Estonian, Ethiopia Ethiopian, Finland Finnish,
France French, Gabon Gabonese, Germany German, Ghana Ghanaian, Greece Greek, Guatemala Guatemalan, Haiti Haitian,
Honduras Honduran, Hungary Hungarian, Iceland Icelandic, India Indian, Indonesia Indonesian, Iran Iranian, Iraq Iraqi,
Ireland Irish, Israel Israeli, Italy Italian, Ivory Coast Ivorian, Jamaica Jamaican, Japan Japanese, Jordan Jordanian,
Kazakhstan Kazakh, Kenya Kenyan, Kuwait Kuwaiti, Kyrgyzstan Kyrgyz, Laos Laotian, Latvia Latvian, Lebanon Lebanese,
Liberia Liberian, Libya Libyan, Lithuania Lithuanian, Madagascar Malagasy, Malawi Malawian, Malaysia Malaysian,
Mali Malian, Mauritania Mauritanian, Mexico Mexican, Moldova Moldovan, Mongolia Mongolian, Morocco Moroccan,
Mozambique Mozambican, Myanmar Burmese, Namibia Namibian, Nepal Nepalese, Netherlands Dutch, Nicaragua Nicaraguan,
Nigeria Nigerian, Norway Norwegian, Oman Omani, Pakistan Pakistani, Panama Panamanian, Paraguay Paraguayan,
Peru Peruvian, Philippines Philippine, Poland Polish, Portugal Portuguese, Qatar Qatari, Romania Romanian,
Russia Russian, Rwanda Rwandan, Saudi Arabia Saudi, Senegal Senegalese, Serbia Serbian, Slovakia Slovak,
Slovenia Slovenian, Somalia Somali, Spain Spanish, Sudan Sudanese, Sweden Swedish, Switzerland Swiss, Syria Syrian,
Taiwan Taiwanese, Tajikistan Tajik, Tanzania Tanzanian, Thailand Thai, Togo Togolese, Tunisia Tunisian, Turkey Turkish,
Turkmenistan Turkmen, Uganda Ugandan, Ukraine Ukrainian, United Arab Emirates Emirati, United Kingdom British,
Uruguay Uruguayan, Uzbekistan Uzbek, Venezuela Venezuelan, Vietnam Vietnamese, Yemen Yemeni, Zambia Zambian,
Zimbabwe Zimbabwean"""
ADJECTIVES = {" ".join(pair.split()[:-1]): pair.split()[-1] for pair in _PAIRS.split(",")}
"""By country."""
